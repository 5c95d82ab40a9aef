"""The cases of pedigrees.py. Each gives (observed, true calls) for a replicate, with a panel that is not phased."""

import os
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import imputer_cases
import numpy as np

import bred
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth

SCRATCH = TemporaryDirectory()
FILES = {
    "pig": ("pig_msu_f2/genotypes.vcf.gz", "pig_msu_f2/pedigree.csv"),
    "soy": ("soy_nam/genotypes.vcf.gz", "soy_nam/pedigree.csv"),
    "mice": ("mice_hs/mouse_hs1940.bed", None),
    "magic": ("arabidopsis_magic/genotypes.vcf.gz", None),
}


@cache
def truth_of(name):
    path, pedigree = (file and Path(os.environ["IMPUTESWEEP_DATA"], file) for file in FILES[name])
    return import_truth(Source(path=path, pedigree=pedigree), Path(SCRATCH.name, f"{name}.zarr")).truth


def real(truth, first, replicate, chip, is_target, cm_of, is_used=True):
    """Replicate 0 has the chromosome `first`, and the others those that follow it."""
    names = [name for name in truth.chromosomes if name not in ("unplaced", *truth.karyotypes.chromosomes)]
    one = truth.read(names[(names.index(first) + replicate) % len(names)])
    position, is_used = one.variant_position, np.broadcast_to(is_used, len(is_target))
    typed = bred.even_chip(position, 25) if chip == "25 even" else np.arange(len(position)) % 10 == replicate % 10
    genotype = one.call_genotype[:, is_used]
    observed, calls = imputer_cases.lifted(genotype, position, cm_of(position), is_target[is_used], typed)
    if truth.pedigree:
        rows = truth.pedigree.of_sample
        places = {"pedigree_row": rows[is_target], "panel_pedigree_row": rows[is_used & ~is_target]}
        observed = replace(observed, pedigree=truth.pedigree.parents, **places)
    return observed, calls


def pigs(chip, replicate):
    truth = truth_of("pig")
    is_target = imputer_cases.column("pig_msu_f2", "generation", truth.samples) == "2"
    return real(truth, "5", replicate, chip, is_target, lambda bp: bp / 1e6)


def soy(replicate):
    truth = truth_of("soy")
    family = imputer_cases.column("soy_nam", "family", truth.samples)
    is_target = np.isin(family, np.roll(np.unique(family[family != "parent"]), -5 * replicate)[:5])

    def cm_of(bp):
        return 105 * (bp / bp[-1] + np.linspace(0, 1, len(bp))) / 2

    return real(truth, "18", replicate, "10th", is_target, cm_of, is_target | (family == "parent"))


def mice(replicate):
    """Every second family, in which every second sib is a target. No parent is typed."""
    truth = truth_of("mice")
    _, family = np.unique(truth.pedigree.parents[truth.pedigree.of_sample], axis=0, return_inverse=True)
    is_used = family % 2 == replicate % 2
    place = np.array([np.count_nonzero(family[:sample] == own) for sample, own in enumerate(family)])
    return real(truth, "19", replicate, "10th", is_used & (place % 2 == 1), lambda bp: bp / 1e6, is_used)


def magic(replicate):
    return imputer_cases.magic(truth_of("magic"), replicate)


def herd(chip, dense, replicate):
    """Five generations of 400, of which the last is on the chip."""
    animals = bred.herd(1 + replicate)
    typed = bred.even_chip(animals.cm, 25) if chip == "25 even" else np.arange(2000) % 10 == 0
    is_parent = np.isin(np.arange(2000), animals.parents[animals.last])
    panel = {
        "all": ~animals.last,
        "parents only": is_parent,
        "no dams": ~animals.last & ~animals.role(1),
        "no parents": ~animals.last & ~is_parent,
        "dams on the chip": ~animals.last & ~animals.role(1),
    }[dense]
    return bred.lifting(animals, animals.last | (animals.role(1) & (dense == "dams on the chip")), panel, typed)


def cross(kind, replicate):
    """Only the inbred lines and the last generation are typed."""
    plants = bred.crosses(1 + replicate, kind)
    return bred.lifting(plants, plants.last, plants.generation == 0, bred.even_chip(plants.cm, 25))


def x_chromosome(replicate):
    animals, ploidy = bred.on_x(bred.herd(1 + replicate, generations=3), replicate)
    return bred.lifting(animals, animals.last, ~animals.last, bred.even_chip(animals.cm, 25), ploidy=ploidy)


def gaps(typed, replicate):
    animals = bred.herd(1 + replicate, generations=3, markers=1000)
    return bred.filling(animals, np.ones(1200, bool) if typed == "all" else ~animals.role(1), 0.05)


BESIDE_PEERS = {
    "Pig, 25 even": partial(pigs, "25 even"),
    "Pig, 10th": partial(pigs, "10th"),
    "Soy, 10th": soy,
    "Mice, 10th": mice,
    "MAGIC, 10th": magic,
    "Simulated, 25 even": partial(herd, "25 even", "all"),
    "Simulated, 10th": partial(herd, "10th", "all"),
    "Simulated, parents only, 25 even": partial(herd, "25 even", "parents only"),
}
OTHERS = {
    **{
        f"Simulated, {dense}, {chip}": partial(herd, chip, dense)
        for dense in ("no dams", "dams on the chip", "no parents")
        for chip in ("25 even", "10th")
    },
    "Simulated, parents only, 10th": partial(herd, "10th", "parents only"),
    "Simulated, X, 25 even": x_chromosome,
    **{f"Simulated {kind}, 25 even": partial(cross, kind) for kind in ("F2", "backcross", "F5", "DH")},
    **{f"Simulated, 5% missing, {typed}": partial(gaps, typed) for typed in ("all", "no dams")},
}
