"""Mothers' X chromosomes from trios."""

from itertools import product

import numpy as np
import pytest

from campaigns import mosaics, write_vcf
from imputesweep.experiments.populations.curation import Curation, curate
from imputesweep.experiments.populations.trios import transmitted
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.truth import read_chromosome


def mothers(source, folder, **keys):
    raw = import_truth(source, folder / "raw.zarr").truth
    return curate(raw, Curation(**keys), np.random.default_rng(0), folder / "mothers.zarr", "test")


def test_the_rule_against_every_way_to_inherit():
    alleles = {-1: (0, 1), 0: (0,), 1: (0, 1), 2: (1,)}
    for mother, child, father, son in product((0, 1, 2), (-1, 0, 1, 2), (-1, 0, 1, 2), (True, False)):
        possible = {
            m
            for m, f in product(alleles[mother], alleles[father])
            if child == -1 or (child == 2 * m if son else child == m + f and father != 1)
        }
        allele, error = transmitted(*np.int8([mother, child, father])[:, None, None], np.array([son]))
        assert error.item() == (not possible)
        if mother == 1:
            assert allele.item() == (min(possible) if len(possible) == 1 else -1)


def families(folder, header="Animal;Sire;Dam;Sex", sexes=("male", "F")):
    """Mothers s0 to s3, fathers s4 to s7, and two sons and two daughters; the last has no father."""
    parents = mosaics(samples=8)
    parents[:, 4:, 1] = parents[:, 4:, 0]
    children = np.stack([parents[:, :4, 0], np.hstack([parents[:, :2, 0], parents[:, 6:, 0]])], axis=-1)
    vcf = write_vcf(folder / "herd.vcf", np.hstack([parents, children]))
    rows = [f"s{8 + i};{f's{4 + i}' if i < 3 else 0};s{i};{sexes[i // 2]}" for i in range(4)]
    (folder / "pedigree.csv").write_text("\n".join([header, *rows]))
    return Source(path=vcf, sample_info=folder / "pedigree.csv"), parents


def test_mothers_get_the_haplotypes_that_they_passed_on(tmp_path):
    source, parents = families(tmp_path)
    truth, notes = mothers(source, tmp_path, trios=1)
    found = read_chromosome(truth, "1")
    assert truth.samples == ("s0", "s1", "s2", "s3")
    np.testing.assert_array_equal(
        found.call_genotype[found.call_genotype_phased], parents[:, :4][found.call_genotype_phased]
    )
    unresolved = (parents[:, 3].sum(axis=1) == 1) & (parents[:, 3, 0] != parents[:, 7, 0])
    assert np.argwhere(~found.call_genotype_phased).tolist() == [[marker, 3] for marker in np.flatnonzero(unresolved)]
    assert f"; {unresolved.sum()} could not be resolved" in notes[0]


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ({}, {"trios": True}, "no chromosome 'X'"),
        ({"header": "id;sire;dam;colour"}, {"trios": 1}, "sex is not there"),
        ({"sexes": ("?", "NA")}, {"trios": 1}, "0 mothers"),
        ({"sexes": ("F", "M")}, {"trios": 1}, "break the inheritance"),
        ({}, {"only": {"sex": "M"}}, "no sample has sex = 'M'"),
    ],
)
def test_a_pedigree_that_does_not_fit_is_refused(table, keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mothers(families(tmp_path, **table)[0], tmp_path, **keys)


def test_the_hapmap_trios(data, tmp_path):
    folder = data / "human_hapmap_x"
    source = Source(path=folder / "hapmap_chrX.vcf.gz", sample_info=folder / "samples.csv")
    truth, notes = mothers(source, tmp_path, trios=True, only={"population": "CEU"})
    assert "5,900 heterozygous calls of 59 mothers" in notes[0]
    assert len(truth.samples) == 29
