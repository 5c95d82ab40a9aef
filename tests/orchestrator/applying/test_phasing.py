"""`apply` on a phasing campaign."""

from contextlib import nullcontext

import cyvcf2
import numpy as np
import pandas as pd
import pytest

from campaigns import mosaics, write_campaign, write_vcf
from imputesweep import replay
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.with_campaign import apply
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.driver import drive
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from support import heard

HERD = mosaics(1, samples=40, markers=18)
BODY = """
[[scenarios]]
mask = "windows"
markers = 5
at = "m1_0"
[[scenarios]]
mask = "phase"
[[scenarios]]
mask = "blocks"
short_spans = false
max_kb = 1000
[[settings]]
algorithm = "em"
starts = 2
[[settings]]
algorithm = "hmm"
"""
WINDOWS, WHOLE, BLOCKS = range(3)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1) as connected:
        yield connected


@pytest.fixture(scope="module")
def campaign(tmp_path_factory, cluster):
    folder = tmp_path_factory.mktemp("campaign")
    write_vcf(folder / "herd.vcf", HERD, separator="|")
    path = write_campaign(folder, BODY, 'study = "phasing"\nreplicates = 1')
    drive(read_campaign(path), lambda: nullcontext(cluster))
    return path


def applied(campaign, targets, out, cluster, scenario, setting, pedigree=None, **options):
    with heard() as told:
        request = Request(Source(path=targets, pedigree=pedigree), out, **options)
        apply(read_campaign(campaign), request, lambda: nullcontext(cluster), scenario=scenario, setting=setting)
    return "\n".join(told)


def read(path):
    """The (markers, samples, 2) alleles, whether each call is phased, and its PS or 0."""
    calls, sets = [], []
    for record in cyvcf2.VCF(str(path)):
        calls.append(record.genotype.array())
        sets.append(record.format("PS")[:, 0].clip(0) if "PS" in record.FORMAT else np.zeros(len(calls[-1]), int))
    return np.array(calls)[..., :2], np.array(calls)[..., 2] > 0, np.array(sets)


def unordered(haplotypes):
    return [sorted(map(tuple, pair.T.tolist())) for pair in haplotypes.transpose(1, 0, 2)]


def test_windows_get_the_haplotypes_that_were_scored_and_a_phase_set_each(campaign, cluster, tmp_path):
    targets = write_vcf(tmp_path / "new.vcf", np.sort(HERD))
    told = applied(campaign, targets, tmp_path / "out.vcf.gz", cluster, WINDOWS, 0)
    alleles, phased, sets = read(tmp_path / "out.vcf.gz")
    assert phased.all() and (alleles.sum(axis=2) == HERD.sum(axis=2)).all()
    assert (sets == 100_000 + np.arange(18)[:, None] // 5 * 500_000).all()
    assert unordered(alleles[:5]) == unordered(replay(campaign, scenario=WINDOWS, setting=0)["haplotypes"].values)
    assert "in 4 windows" in told and "its switch error is" in told and "those of `ee`" in told
    table = pd.read_csv(tmp_path / "out.haplotypes.csv")
    assert table.groupby("phase_set")["frequency"].sum().tolist() == pytest.approx([1] * 4, abs=1e-4)


def test_frequencies_of_unambiguous_genotypes_have_the_standard_error_of_a_mean(campaign, cluster, tmp_path):
    genotype = np.zeros((2, 50, 2), np.int8)
    genotype[1] = 1
    genotype[0, :20, 1] = genotype[0, :5, 0] = 1
    targets = write_vcf(tmp_path / "new.vcf", genotype)
    applied(campaign, targets, tmp_path / "out.vcf", cluster, WINDOWS, 1)
    table = pd.read_csv(tmp_path / "out.haplotypes.csv", index_col="haplotype")
    assert table["frequency"].to_dict() == {"A G": 0.75, "G G": 0.25}
    assert table["standard_error"].tolist() == pytest.approx([genotype[0].mean(axis=1).std() / 50**0.5] * 2, rel=1e-5)


def test_awkward_calls_stay_as_they_are_and_an_old_phase_is_not_mixed_with_the_new(campaign, cluster, tmp_path):
    genotype = np.concatenate([HERD, HERD[:, :1]], axis=1)
    genotype[3, 5], genotype[4, 6, 0], genotype[:, 7] = -1, -1, -1
    genotype[10, 8] = 2, 0
    targets = write_vcf(tmp_path / "new.vcf", genotype, separator="|")
    targets.write_text(targets.read_text().replace("m1_10\tA\tG", "m1_10\tA\tG,T"))
    told = applied(campaign, targets, tmp_path / "out.bcf", cluster, WHOLE, 1)
    alleles, phased, sets = read(tmp_path / "out.bcf")
    assert (np.sort(alleles) == np.sort(genotype)).all() and not sets.any()
    assert (phased == (genotype.min(axis=2) >= 0) & (np.arange(18) != 10)[:, None]).all()
    assert "Left as missing: 20 calls" in told and "is not kept" in told
    samples = pd.read_csv(tmp_path / "out.samples.csv")
    assert samples["phased"].tolist() == (phased & (alleles[..., 0] != alleles[..., 1])).sum(axis=0).tolist()
    assert not (tmp_path / "out.haplotypes.csv").exists()


def test_a_handful_of_samples_is_sent_to_a_panel(campaign, cluster, tmp_path):
    with pytest.raises(InputError, match=r"has 3 samples, too few to phase each other .* `imputesweep impute --panel`"):
        applied(campaign, write_vcf(tmp_path / "new.vcf", HERD[:, :3]), tmp_path / "out.vcf", cluster, WHOLE, 0)


def test_markers_between_blocks_stay_unphased(campaign, cluster, tmp_path):
    told = applied(campaign, campaign.with_name("herd.vcf"), tmp_path / "out.vcf", cluster, BLOCKS, 0)
    _, phased, sets = read(tmp_path / "out.vcf")
    assert (phased == (sets > 0)).all() and 0 < phased.mean() < 1 and "stay unphased" in told
    markers = pd.read_csv(tmp_path / "out.haplotypes.csv").groupby("phase_set")["markers"].first()
    assert markers.to_dict() == pd.Series(sets[sets[:, 0] > 0, 0]).value_counts().to_dict()


def test_a_region_that_is_declined_stays_unphased(campaign, cluster, tmp_path):
    too_hard = mosaics(1, samples=40, markers=33)
    too_hard[:, 0] = 0, 1
    targets = write_vcf(tmp_path / "new.vcf", too_hard, HERD[:6])
    assert "1 chromosome declined" in applied(campaign, targets, tmp_path / "out.vcf", cluster, WHOLE, 0)
    assert read(tmp_path / "out.vcf")[1].all(axis=1).tolist() == [False] * 33 + [True] * 6
    with pytest.raises(TaskError, match="declined every chromosome"):
        applied(campaign, write_vcf(targets, too_hard), tmp_path / "none.vcf", cluster, WHOLE, 0)
    assert not (tmp_path / "none.vcf").exists()


@pytest.mark.parametrize(
    ("out", "scenario", "options", "message"),
    [
        ("out.vcf", None, {}, "cut the chromosomes in different ways; choose with --scenario"),
        ("out.bed", WHOLE, {}, "phase is written as VCF or BCF"),
        ("out.vcf", WHOLE, {"fill_all": True}, "--fill-all: is for imputed genotypes"),
        ("out.vcf", WHOLE, {"pedigree": "parents.csv"}, "--pedigree: 'em starts=2' uses none"),
        ("old.vcf", WINDOWS, {}, "old.haplotypes.csv: exists already"),
    ],
)
def test_bad_requests_start_no_worker(campaign, tmp_path, monkeypatch, out, scenario, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.haplotypes.csv").write_text("mine")
    (tmp_path / "parents.csv").write_text("id,sire,dam\ns2,s0,s1\n")
    with pytest.raises(InputError, match=message):
        applied(campaign, campaign.with_name("herd.vcf"), tmp_path / out, None, scenario, 0, **options)
