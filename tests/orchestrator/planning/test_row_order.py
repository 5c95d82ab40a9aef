"""Sorting the rows of a table that goes with the genotypes changes no key and no number."""

import numpy as np
import pytest

from campaigns import mosaics, write_vcf
from imputesweep.experiments.mixed_models.blues import blues
from imputesweep.storage.metadata.phenotypes import PhenotypeFile
from plans import plan_of
from support import heard

N = 36
GENOTYPE = mosaics(1, N, 40)
NOISE = iter(np.random.default_rng(1).normal(size=500).round(3))
PLOTS = [
    f"{line},{site},{replicate},b{(i + replicate) % 3},{'FM'[i % 2]},{next(NOISE)}"
    for site, own in [("North", range(18)), ("north.", range(6)), ("South", range(18, N))]
    for replicate in (1, 2)
    for i, line in enumerate([*(f"s{i}" for i in own), "Check", "other" + site])
]
# Markers come in pairs at one position, and cM stand still in places, so that there are ties to break.
TABLES = {
    "plots.csv": ("line,site,rep,block,sex,yield", PLOTS),
    "info.csv": ("id,breed,born", [f"s{i},b{i % 3},{2000 + i // 4}" for i in range(N)]),
    "chip.txt": ("marker", [f"m1_{i}" for i in range(0, 40, 4)]),
    "map.csv": ("marker,chr,pos", [f"m1_{i},{1 + i // 20},{1000 * (1 + i // 2)}" for i in range(40)]),
    "cm.csv": ("chr,pos,cM", [f"1,{100_000 * (1 + i // 2)},{(i + 1) // 3}" for i in range(80)]),
    "named_cm.csv": ("marker,chr,cM", [f"m1_{i},1,{i // 3}" for i in range(40)]),
}
VCF, ARRAY = 'path = "herd.vcf"', 'mask = "array"\nevery = 4'
CASES = {
    "phenotypes": (
        f'{VCF}\nphenotypes = "plots.csv"',
        'mask = "folds"\ntrait = "yield"\nfolds = 3\ncovariates = "sex"',
    ),
    "groups": (f'{VCF}\nsample_info = "info.csv"', f'{ARRAY}\ngroups = "breed"\npanel = "A+C"'),
    "youngest": (f'{VCF}\nsample_info = "info.csv"', f'{ARRAY}\ntargets = 6\nyoungest = "born"'),
    "marker list": (VCF, 'mask = "array"\nmarkers = "chip.txt"'),
    "map": ('path = "matrix.csv"\nmap = "map.csv"', ARRAY),
    "genetic map": (f'{VCF}\ngenetic_map = "cm.csv"', ARRAY),
    "genetic map by name": (f'{VCF}\ngenetic_map = "named_cm.csv"', ARRAY),
}


def write_tables(folder, seed):
    folder.mkdir()
    for name, (header, rows) in TABLES.items():
        (folder / name).write_text("\n".join([header, *np.random.default_rng(seed).permutation(rows)]) + "\n")
    return folder


def keys(folder, population, scenario):
    write_vcf(folder / "herd.vcf", GENOTYPE)
    rows = [["sample", *(f"m1_{i}" for i in range(40))]]
    rows += [[f"s{i}", *map(str, calls)] for i, calls in enumerate(GENOTYPE.sum(axis=2).T)]
    (folder / "matrix.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    study, algorithm = ("prediction", "gblup") if "folds" in scenario else ("imputation", "knn")
    (folder / "c.toml").write_text(
        f'study = "{study}"\n[populations.herd]\n{population}\n[[scenarios]]\n{scenario}\n'
        f'[[settings]]\nalgorithm = "{algorithm}"\n'
    )
    return [scenario.key for scenario in plan_of(folder / "c.toml").scenarios]


@pytest.mark.parametrize("case", CASES)
def test_keys_do_not_follow_the_order_of_rows(tmp_path, case):
    first, second = (keys(write_tables(tmp_path / str(seed), seed), *CASES[case]) for seed in (1, 2))
    assert first == second


@pytest.mark.parametrize("each_environment", [False, True])
def test_blues_do_not_follow_the_order_of_rows(tmp_path, each_environment):
    def analysed(seed):
        file = PhenotypeFile(phenotypes=write_tables(tmp_path / str(seed), seed) / "plots.csv")
        with heard() as notes:
            return blues(file, "yield", "blue", each_environment)[0].to_csv(), notes

    assert analysed(1) == analysed(2)
