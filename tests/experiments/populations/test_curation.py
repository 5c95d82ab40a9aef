import subprocess

import numpy as np
import pytest

from campaigns import NAIVE, RANDOM, mosaics, write_campaign, write_vcf
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.planning.populations import load_populations
from imputesweep.storage.errors import InputError
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.truths.sample_columns import read_column


def curated(folder, genotype, options, column=None):
    """The population that a campaign with these options gets."""
    write_vcf(folder / "herd.vcf", genotype)
    if column:
        (folder / "info.csv").write_text("Sample;Ear Tag\n" + "".join(f"s{i};{v}\n" for i, v in enumerate(column)))
        options += '\nsample_info = "info.csv"'
    campaign = read_campaign(write_campaign(folder, f"{options}\n{RANDOM}{NAIVE}"))
    return load_populations(campaign)["herd"]


@pytest.mark.needs("plink1.9")
def test_filters_keep_what_plink_keeps(tmp_path):
    options = "min_sample_call_rate = 0.89\nmin_call_rate = 0.88\nmin_maf = 0.21"
    herd = curated(tmp_path, mosaics(markers=200, missing=0.1), options)
    command = "plink1.9 --vcf herd.vcf --mind 0.11 --geno 0.12 --maf 0.21 --make-bed --memory 99 --out kept"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    samples, markers = (np.loadtxt(tmp_path / name, str)[:, 1].tolist() for name in ("kept.fam", "kept.bim"))
    assert list(herd.truth.samples) == samples and 5 < len(samples) < 30
    assert next(herd.read()).variant_id.tolist() == markers and 20 < len(markers) < 150


def test_heterozygosity_is_filtered_before_it_is_set_to_missing(tmp_path):
    genotype = mosaics(inbred=True)
    genotype[:30, 0] = genotype[1, :5] = genotype[2, 1] = (0, 1)
    herd = curated(tmp_path, genotype, "max_sample_heterozygosity = 0.2\nmax_heterozygosity = 0.05\ninbred = true")
    genotype[2, 1] = -1
    np.testing.assert_array_equal(next(herd.read()).call_genotype, np.delete(genotype[:, 1:], 1, axis=0))


def test_lines_are_inbred_once_the_hybrids_are_gone(tmp_path):
    genotype = np.hstack([mosaics(samples=5, inbred=True), mosaics(1, samples=20)])
    herd = curated(tmp_path, genotype, 'only = {ear_tag = "line"}\ninbred = true', ["line"] * 5 + ["hybrid"] * 20)
    assert len(herd.truth.samples) == 5


def test_a_pseudo_s0_carries_its_two_lines_as_haplotypes(tmp_path):
    genotype = mosaics(samples=13, inbred=True, missing=0.05)
    genotype[:, 12], genotype[0, 3] = genotype[:, 0], (0, 1)
    herd = curated(tmp_path, genotype, 'pseudo_s0 = "ear tag"', column="aaaaaabbbbbba")
    parents = np.array([[int(line[1:]) for line in name.split(" x ")] for name in herd.truth.samples])
    assert sorted(parents.ravel()) == list(range(12))  # each once, and not the copy
    assert read_column(herd.truth, "Ear Tag") == ["ab"[line // 6] for line in parents[:, 0]]
    expected = genotype[:, parents, 0]
    expected[np.isin(allele_counts(genotype)[:, parents], (-1, 1)).any(axis=2)] = -1
    np.testing.assert_array_equal(next(herd.read()).call_genotype, expected)
    assert herd.truth.phased
    assert curated(tmp_path, genotype, 'pseudo_s0 = "ear tag"\nseed = 2', "aaaaaabbbbbba").truth.samples != (
        herd.truth.samples
    )


def test_of_the_copies_of_an_individual_the_best_called_stays(tmp_path):
    genotype = mosaics(samples=7)
    genotype[0, 0] = -1
    genotype[:, 3] = genotype[:, 2]  # which links the tags x and y
    herd = curated(tmp_path, genotype, 'same_individual = "Ear Tag"', column=["x", "x", "x", "y", "y", "NA", "NA"])
    assert herd.truth.samples == ("s1", "s5", "s6")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("pseudo_s0 = true", "for inbred lines, and 4.% of"),
        ("min_call_rate = 90", "min_call_rate = 90: should be less than or equal to 1"),
        ("min_call_rate = 1", "leave no marker: min_call_rate removed 60"),
        ("min_sample_call_rate = 1", "leaves 0 samples"),
        ('same_individual = "tag"', "give the population a `sample_info`"),
        ("min_mef = 0.1", "did you mean 'min_maf'"),
    ],
)
def test_what_cannot_be_done_is_refused(options, words, tmp_path):
    with pytest.raises(InputError, match=rf"\[populations.herd\]: .*{words}"):
        curated(tmp_path, mosaics(missing=0.4), options)
