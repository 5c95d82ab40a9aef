import math
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaigns import mosaics, population, write_vcf
from imputesweep.experiments.contract.observed import Estimate
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.imputation import knn, naive
from imputesweep.experiments.studies.imputation import masks, scores
from imputesweep.storage.genotypes import unphased_genotype


def tally(truth, hidden, calls, dosage=None, frequency=0.3, r2=None):
    truth, calls = np.array(truth, np.int8), np.array(calls, np.int8)
    n_markers, n = truth.shape
    frequency = np.zeros(n_markers) + frequency
    answer = masks.Answer(truth, np.array(hidden, bool), slice(n_markers), np.arange(n), n, frequency, None, True)
    dosage = np.array(calls if dosage is None else dosage, np.float32)
    return scores.score(answer, Estimate(calls, dosage, r2=r2 and np.array(r2, np.float32)))


def test_a_case_on_paper():
    # Four hidden calls: right, one allele wrong, both wrong, and unanswered. The fifth is wrong but was not hidden.
    counted = tally([[0, 1, 2, 2, 0]], [[1, 1, 1, 1, 0]], [[0, 2, 0, -1, 2]], [[0, 2, 0, 2, 2]])
    chance = (1 * 2 + 1 * 0 + 2 * 1) / 16
    expected = {
        "genotype_error": 3 / 4,
        "allele_error": 5 / 8,
        "correlation": 1 / math.sqrt(11),
        "marker_r2": 1 / 11,
        "nrd": 1,
        "iqs": (1 / 4 - chance) / (1 - chance),
        "switch_error": math.nan,
        "n_masked": 4,
        "n_unfilled": 1,
        "n_undefined_r2": 0,
    }
    assert scores.finish(counted.totals) == pytest.approx(expected, nan_ok=True)
    assert counted.binned["maf"][:4, 6].tolist() == [4, 3, 4, 1]


def test_a_constant_dosage_has_no_correlation():
    counted = tally([[0, 1, 2] * 9], [[1] * 27], [[1] * 27], [[0.7] * 27])
    assert math.isnan(scores.finish(counted.totals)["correlation"])


def test_allele_frequency_alone_earns_a_pooled_correlation_and_nothing_else():
    truth = np.array([[0] * 9 + [2], [2] * 9 + [0]])
    counted = tally(truth, truth >= 0, [[0] * 10, [2] * 10], [[0.2] * 10, [1.8] * 10], frequency=[0.1, 0.9])
    result = scores.finish(counted.totals)
    assert result["correlation"] == pytest.approx(0.8)
    assert (result["marker_r2"], result["iqs"]) == pytest.approx((0, 0))
    n, _, _, _, x, _, y, _, xy = counted.binned["maf"][:, 4]
    assert n == 20 and n * xy == pytest.approx(x * y, rel=1e-5)  # no covariance within the class


def test_a_marker_with_no_r2_counts_as_zero_so_that_all_settings_have_the_same_markers():
    truth = np.array([[0, 1, 2], [0, 0, 1], [0, 0, 0]])
    result = scores.finish(tally(truth, truth >= 0, [[0, 1, 2], [0, 0, 0], [0, 1, 0]]).totals)
    assert (result["marker_r2"], result["n_undefined_r2"]) == (0.5, 1)


def test_markers_fall_into_the_class_of_their_estimated_r2():
    truth = np.array([[0, 1], [0, 2], [2, 1], [2, 2], [0, 1]])
    hidden = [[1, 1]] * 4 + [[0, 0]]
    table = tally(truth, hidden, np.zeros_like(truth), r2=[0.7, 0.79, 1, 0, 1]).binned["r2"]
    assert {i: column for i, column in enumerate(table.T.tolist()) if any(column)} == {
        0: [0, 0, 0, 1],
        14: [1, 2, 1, 0],
        15: [1, 2, 1, 0],
        19: [1, 2, 2, 0],
    }


@given(st.integers(0, 1000))
def test_the_kernel_equals_numpy_and_adds_over_chromosomes(seed):
    rng = np.random.default_rng(seed)
    truth, calls = rng.integers(3, size=(2, 12, 20))
    hidden, dosage = rng.random((12, 20)) < 0.7, (2 * rng.random((12, 20))).astype(np.float32)
    frequency = rng.choice([0, 0.99, 0.45, 0.55], 12)
    halves = [tally(*(a[rows] for a in (truth, hidden, calls, dosage, frequency))) for rows in np.s_[:5, 5:]]
    result = scores.finish(halves[0].totals + halves[1].totals)
    wrong = hidden & (truth != calls)
    assert result["genotype_error"] == wrong.sum() / hidden.sum()
    assert result["allele_error"] == pytest.approx(np.abs(truth - calls)[hidden].mean() / 2)
    assert result["correlation"] == pytest.approx(np.corrcoef(truth[hidden], dosage[hidden])[0, 1])
    each = [np.corrcoef(x[own], y[own])[0, 1] ** 2 for x, y, own in zip(truth, dosage, hidden, strict=True)]
    assert result["marker_r2"] == pytest.approx(np.mean(each))
    chance = sum((x[own, None] == y[own]).mean(1).sum() for x, y, own in zip(truth, calls, hidden, strict=True))
    assert result["iqs"] == pytest.approx(((hidden & ~wrong).sum() - chance) / (hidden.sum() - chance))
    assert np.hstack([half.by_marker for half in halves]).tolist() == [hidden.sum(1).tolist(), wrong.sum(1).tolist()]
    assert sum(half.by_sample for half in halves).tolist() == [hidden.sum(0).tolist(), wrong.sum(0).tolist()]

    x, called, y = (np.where(frequency[:, None] > 0.5, 2 - a, a) for a in (truth, calls, dosage.astype(float)))
    counts = [hidden, wrong, (x - called).clip(0), (called - x).clip(0), x, x * x, 1e6 * y, 1e6 * y * y, 1e6 * x * y]
    for place, members in {0: [0], 1: [0.99], 8: [0.45, 0.55]}.items():
        own = hidden & np.isin(frequency, members)[:, None]
        found = sum(half.binned["maf"] for half in halves)[:, place]
        np.testing.assert_allclose(found, [count[own].sum() for count in counts], rtol=1e-5)


def test_frequency_classes_do_not_depend_on_who_the_targets_are(tmp_path):
    herd = population(tmp_path / "t.zarr", mosaics())
    design, _ = masks.design_array(herd, masks.ArrayMask(every=3, targets=2))
    frequency = next(herd.read()).call_genotype.mean(axis=(1, 2))[np.arange(60) % 3 > 0]
    classes = np.digitize(np.minimum(frequency, 1 - frequency).round(9), scores.BINS["maf"].edges, right=True)
    for replicate in range(3):
        ((observed, answer),) = masks.hide_array(herd, Seeds(1, replicate), design)
        counted = scores.score(answer, naive.major(observed, None, None))
        assert counted.binned["maf"][0].tolist() == (2 * np.bincount(classes, minlength=9)).tolist()


@pytest.mark.needs("vcftools")
def test_switches_are_counted_as_vcftools_counts_them(tmp_path):
    truth, rng = mosaics(markers=300), np.random.default_rng(1)
    ((_, answer),) = masks.hide_random(population(tmp_path / "t.zarr", truth), Seeds(1, 0), masks.RandomDesign(0.2))
    flipped = np.cumsum(rng.random((300, 30, 1)) < 0.05, axis=0) % 2 == 1
    haplotypes = np.where(flipped, truth[..., ::-1], truth) ^ (rng.random(truth.shape) < 0.05)
    calls = haplotypes.sum(axis=2, dtype=np.int8)
    estimate = Estimate(calls, calls.astype(np.float32), haplotypes)
    write_vcf(tmp_path / "truth.vcf", truth, separator="|")
    write_vcf(tmp_path / "imputed.vcf", haplotypes, separator="|")
    command = "vcftools --vcf truth.vcf --diff imputed.vcf --diff-switch-error"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    sites, switches = np.loadtxt(tmp_path / "out.diff.indv.switch", skiprows=1, usecols=(1, 2)).sum(axis=0)
    assert scores.finish(scores.score(answer, estimate).totals)["switch_error"] == switches / (sites - 30) > 0.05

    unphased = population(tmp_path / "u.zarr", truth, phased=False)
    ((_, answer),) = masks.hide_random(unphased, Seeds(1, 0), masks.RandomDesign(0.2))
    assert math.isnan(scores.finish(scores.score(answer, estimate).totals)["switch_error"])


@pytest.mark.needs("bcftools", "plink2")
def test_errors_are_counted_as_bcftools_and_plink_count_them(tmp_path):
    herd = population(tmp_path / "t.zarr", mosaics(markers=400, missing=0.05))
    ((observed, answer),) = masks.hide_random(herd, Seeds(1, 0), masks.RandomDesign(0.2))
    estimate = knn.impute(observed, None, knn.Knn())
    counted = scores.score(answer, estimate)
    write_vcf(tmp_path / "truth.vcf", unphased_genotype(answer.calls))
    write_vcf(tmp_path / "imputed.vcf", unphased_genotype(estimate.calls))

    def run(command):
        return subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    for name in ("truth", "imputed"):
        run(f"bcftools view -Oz -o {name}.vcf.gz {name}.vcf")
        run(f"bcftools index {name}.vcf.gz")
        run(f"plink2 --vcf {name}.vcf --make-pgen --out {name}")
    stats = [line.split("\t") for line in run("bcftools stats -s - truth.vcf.gz imputed.vcf.gz").splitlines()]
    assert [sum(map(int, row[7:10])) for row in stats if row[0] == "GCsS"] == counted.by_sample[1].tolist()
    run("plink2 --pfile truth --pgen-diff imputed --out errors")
    result = scores.finish(counted.totals)
    differences = len((tmp_path / "errors.pdiff").read_text().splitlines()) - 1
    assert differences == round(result["genotype_error"] * result["n_masked"]) > 100

    # bcftools compares all calls, so here it gets the hidden ones alone.
    write_vcf(tmp_path / "truth.vcf", unphased_genotype(np.where(answer.hidden, answer.calls, np.int8(-1))))
    run("bcftools view -Oz -o truth.vcf.gz truth.vcf")
    run("bcftools index -f truth.vcf.gz")
    stats = [line.split("\t") for line in run("bcftools stats -s - truth.vcf.gz imputed.vcf.gz").splitlines()]
    assert [float(row[2]) for row in stats if row[0] == "NRDs"] == [pytest.approx(100 * result["nrd"], abs=1e-4)]
