"""The figures of docs/validation/designs.md on designed chips and covering panels.

IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/picks.py chips   # "informative" against "maf" and "even"
IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/picks.py panels  # "covering" against "random"
IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/picks.py time    # 3,000 of 50,000 markers, from 2,000 samples

Further words such as `pigs=14 mice=13` take only these populations, on these chromosomes.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from designs import DATA, imputed

from campaigns import mosaics, population
from imputesweep.experiments.contract.mask import Others
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs.chips import Chip
from imputesweep.experiments.designs.covering import Choice, Covering, covering_samples
from imputesweep.experiments.designs.informative import brief_of, designed_chip
from imputesweep.experiments.statistics.intervals import Scores, named_difference
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import UNPLACED
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.writer import write_truth

ARRAY = IMPUTATION.masks["array"]
REPLICATES = 10
TARGETS = 50
CHROMOSOMES = {"cattle": "2", "maize": "1", "pigs": "12", "mice": "17"}


def populations(scratch):
    def imported(name, **files):
        return import_truth(Source(**{key: DATA / file for key, file in files.items()}), scratch / f"{name}.zarr").truth

    maize = imported("maize", path="maize_dh/ex_maze_invented_pos.vcf.gz")
    truths = {
        "cattle": imported("cattle", path="cattle_4breeds/cattle.vcf.gz", map="cattle_4breeds/map.csv"),
        "maize": write_truth(scratch / "half.zarr", [maize.read(slice(5000, None))], origin="maize"),
        "pigs": imported("pigs", path="pig_msu_f2/genotypes.vcf.gz", pedigree="pig_msu_f2/pedigree.csv"),
        "mice": imported("mice", path="mice_hs/mouse_hs1940.bed"),
    }
    for name, chromosome in (dict(word.split("=") for word in sys.argv[2:]) or CHROMOSOMES).items():
        yield name, Population(truths[name], (chromosome,))


def errors(herd, varied, *, whole_genome=False, **values):
    """Give each replicate's error in the scenarios of one block. Only the herd's chromosome is ever imputed."""
    (rows,) = herd.spans().values()
    if whole_genome:
        herd = Population(herd.truth, tuple(name for name in herd.truth.chromosomes if name != UNPLACED))
    masks = [ARRAY.parameters(targets=TARGETS, **values, **own) for own in varied]
    for mask in masks:
        (scenario,) = ARRAY.expand(herd, mask, Others(REPLICATES, masks, lambda design: None))
        own = []
        for replicate in range(REPLICATES):
            parts = ARRAY.hide(herd, Seeds(1, replicate), scenario.design)
            observed, answer = next(part for part in parts if np.r_[part[1].markers][0] >= rows.start)
            totals = IMPUTATION.score(answer, imputed(observed)).totals
            own.append(IMPUTATION.finish(totals)["genotype_error"])
        yield np.array(own)


def fewer(own, reference):
    """Give the share of errors that is saved, and its paired 95% interval."""
    return list(named_difference("fewer", Scores((reference - own) / reference.mean())).values())


def row(*cells, saved):
    print(*cells, *("{:.0%} ({:.0%} to {:.0%})".format(*one) for one in saved), sep=" | ", flush=True)


def chips(scratch):
    means, picks = [], [{"pick": pick} for pick in ("even", "maf", "informative")]
    for name, herd in populations(scratch):
        print(name, herd.n_markers(herd.chromosomes[0]), "markers,", len(herd.truth.distinct), "samples")
        for size in (20, 40, 80):
            even, maf, designed = errors(herd, picks, chip_size=size, same_markers=True)
            row(name, size, *(f"{own.mean():.2%}" for own in (even, maf, designed)), saved=[fewer(designed, maf)])
            means.append(fewer(designed, maf)[0])
    print(f"on average {np.mean(means):.1%} fewer errors")


def panels(scratch):
    means, covering = [], {"panel_pick": "covering"}
    for name, herd in populations(scratch):
        for size in (25, 50, 100):
            random, *chosen = errors(herd, [{"panel_pick": "random"}, covering], every=10, panel_size=size)
            chosen += errors(herd, [covering], whole_genome=True, every=10, panel_size=size)
            if herd.truth.pedigree:
                chosen += errors(herd, [covering], cover_by="pedigree", every=10, panel_size=size)
            saved = [fewer(own, random) for own in chosen]
            row(name, size, f"{random.mean():.2%}", saved=saved)
            means.append([saved[0][0], saved[1][0]])
    print("on average {:.1%} fewer errors, and {:.1%} by all chromosomes".format(*np.mean(means, axis=0)))


def timed(scratch):
    """The time hardly depends on the calls, so they are mosaics of a few founders."""
    samples = np.arange(2000)
    for n in (25, 1):
        herd = population(scratch / f"{n}.zarr", *(mosaics(i, len(samples), markers=50_000 // n) for i in range(n)))
        start = time.process_time()
        chip = designed_chip(herd, brief_of(herd, Chip(chip_size=3000, pick="informative"))[0], samples)
        middle = time.process_time()
        covering_samples(herd, Covering(""), chip, Choice(samples, samples, samples[:0], 200))
        print(
            f"{n} chromosomes: {chip.sum()} markers in {middle - start:.0f} s of CPU, "
            f"and a panel of 200 in {time.process_time() - middle:.0f} s"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        {"chips": chips, "panels": panels, "time": timed}[sys.argv[1]](Path(folder))
