"""Imputers on reads, against genotypes that they never see."""

import sys
from dataclasses import replace

import cyvcf2
import numpy as np
import pytest

import bred
import sequenced
from campaigns import mosaics
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.imputation import stages
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.storage.reads import heterozygosity_in_reads, read_frequency

HERD = bred.herd(1, size=80, generations=3, markers=500)


def case(population, depth, panel=None, error=0.01, related=False, typed=None):
    typed = population.last if typed is None else typed
    truth = population.counts[:, typed]
    reads = sequenced.draw_reads(np.random.default_rng(0), truth, depth, error)
    alleles = None if panel is None else np.ascontiguousarray(population.alleles[:, panel])
    observed = sequenced.observed_of(reads, population.position, population.cm, alleles)
    if related:
        rows = [own if own is None else np.flatnonzero(own).astype(np.int32) for own in (typed, panel)]
        observed = replace(observed, pedigree=population.parents, pedigree_row=rows[0], panel_pedigree_row=rows[1])
    return observed, truth


def imputed(observed, name="hmm", **given):
    return stages.impute(
        Method(name, IMPUTERS[name], IMPUTERS[name].parameters(**given)), observed, np.random.default_rng(0)
    )


def error(observed, truth, among=slice(None), **given):
    return np.mean((imputed(observed, **given).calls != truth)[among])


def with_reads(observed, reads):
    return replace(observed, reads=reads, calls=sequenced.hard_calls(reads))


def test_with_a_panel_errors_fall_with_depth_and_are_a_tenth_of_those_of_the_calls():
    errors = [error(*case(HERD, depth, ~HERD.last)) for depth in (0.2, 1, 3)]
    assert errors == sorted(errors, reverse=True)
    assert errors[1] < 0.1 * error(*case(HERD, 1, ~HERD.last), reads=False)


@pytest.mark.parametrize(("kind", "most"), [("DH", 0.004), ("F5", 0.015), ("F2", 0.04)])
def test_crosses_need_no_panel(kind, most):
    assert error(*case(bred.crosses(1, kind, families=1, size=80, markers=500), 1)) < most


@pytest.mark.parametrize("kind", ["herd", "F2"])
def test_a_pedigree_lowers_the_error_and_a_wrong_one_does_little_harm(kind):
    population = HERD if kind == "herd" else bred.crosses(1, "F2", families=2, markers=500)
    observed, truth = case(population, 0.3, ~HERD.last if kind == "herd" else population.generation == 0, related=True)
    without = error(observed, truth, pedigree=False)
    assert error(observed, truth) < 0.85 * without
    if kind == "herd":
        assert error(replace(observed, pedigree_row=np.roll(observed.pedigree_row, 30)), truth) < 2 * without


def test_calls_with_a_probability_of_nine_tenths_are_right_so_often():
    observed, truth = case(HERD, 0.3, HERD.generation == 0)
    estimate = imputed(observed)
    one, two = estimate.heterozygous, (estimate.dosage - estimate.heterozygous) / 2
    is_near = abs(np.choose(estimate.calls, [1 - one - two, one, two]) - 0.9) < 0.03
    assert is_near.sum() > 1000
    assert 0.87 < np.mean((estimate.calls == truth)[is_near]) < 0.93


@pytest.mark.parametrize("base_error", [0.003, 0.03])
def test_the_base_error_is_estimated(base_error):
    found = imputed(case(HERD, 2, ~HERD.last, base_error)[0]).chosen["base_error"]
    assert found == pytest.approx(base_error, rel=0.25)


def test_paralogues_and_uneven_markers_mislead_neither_their_own_calls_nor_the_others():
    observed, truth = case(HERD, 3, ~HERD.last)
    rng, reads, shares = (
        np.random.default_rng(1),
        observed.reads.copy(),
        np.array([[0.3, 0.5, 0.7], [0.01, 0.15, 0.99]]),
    )
    for start, own in enumerate(shares):
        depth = reads[start::20].sum(axis=2) * 2
        ones = rng.binomial(depth, own[truth[start::20]])
        reads[start::20] = np.stack([depth - ones, ones], axis=-1)
    wrong, is_bad = imputed(with_reads(observed, reads)).calls != truth, np.arange(len(truth)) % 20 < 2
    assert wrong[~is_bad].mean() < 1.5 * error(observed, truth)
    assert wrong[is_bad].mean() < 0.1 * np.mean((sequenced.hard_calls(reads) != truth)[is_bad])


def test_a_misplaced_marker_keeps_the_genotypes_of_its_own_reads():
    observed, truth = case(HERD, 8, ~HERD.last)
    marker = np.abs(truth.mean(axis=1) - 1).argmin()
    reads, truth = observed.reads.copy(), truth.copy()
    reads[marker], truth[marker] = np.roll(reads[marker], 37, axis=0), np.roll(truth[marker], 37)
    assert error(with_reads(observed, reads), truth, marker) < 0.1


def test_calls_that_came_without_reads_stay_and_one_copy_is_never_heterozygous():
    animals, ploidy = bred.on_x(HERD, 1)
    observed, truth = case(animals, 1, ~HERD.last)
    reads, calls = observed.reads.copy(), observed.calls.copy()
    reads[::7], calls[::7] = -1, 2 - truth[::7]
    estimate = imputed(replace(observed, reads=reads, calls=calls, ploidy=ploidy[:, HERD.last]))
    assert np.array_equal(estimate.calls[::7], calls[::7])
    assert not (estimate.calls[:, ::2] == 1).any()


@pytest.mark.parametrize(("markers", "samples"), [(1, 1), (2, 5), (40, 1)])
@pytest.mark.parametrize("has_panel", [False, True])
def test_tiny_inputs_get_an_answer(markers, samples, has_panel):
    small = replace(HERD, alleles=HERD.alleles[:markers], cm=HERD.cm[:markers])
    observed, truth = case(small, 25, ~HERD.last if has_panel else None, typed=np.arange(240) >= 240 - samples)
    assert np.array_equal(imputed(observed).calls, truth)


@pytest.mark.parametrize(("kind", "least", "most"), [("DH", 0, 0.03), ("F5", 0.05, 0.25), ("F2", 0.7, 1)])
def test_reads_tell_how_inbred_samples_are(kind, least, most):
    observed, _ = case(bred.crosses(1, kind, families=1, size=80, markers=500), 1)
    assert (
        least <= heterozygosity_in_reads(observed.reads, read_frequency(observed.reads, observed.calls)).mean() <= most
    )


def test_a_command_gets_likelihoods_and_may_change_the_calls_that_have_reads(tmp_path):
    observed, _ = case(HERD, 1, typed=np.arange(240) < 3)
    reads = observed.reads.copy()
    reads[:, 0] = -1
    script = tmp_path / "all_heterozygous.py"
    script.write_text(
        "import gzip, re, shutil, sys\n"
        f"shutil.copy(sys.argv[1], {str(tmp_path / 'got.vcf.gz')!r})\n"
        "lines = gzip.open(sys.argv[1], 'rt').read().splitlines()\n"
        "print('\\n'.join(re.sub(r'\\t[^\\t]+$', '\\t0/1', line) if line[0] != '#' else line for line in lines))\n"
    )
    estimate = imputed(replace(observed, reads=reads), "command", command=[sys.executable, str(script), "{targets}"])
    got = np.array([record.format("PL") for record in cyvcf2.VCF(str(tmp_path / "got.vcf.gz"))])
    assert got[:, 1:] == pytest.approx(-10 * np.log10(sequenced.likelihoods(reads[:, 1:])), abs=0.51)
    assert np.array_equal(got[:, 0].argmin(axis=1), observed.calls[:, 0].clip(0))
    assert (estimate.calls[:, 2] == 1).all()


@pytest.mark.needs("beagle")
def test_beagle_5_is_shown_the_calls_and_keeps_them():
    observed, _ = case(HERD, 2, typed=np.arange(240) < 20)
    assert (imputed(observed, "beagle", window=200, iterations=1).calls == observed.calls)[observed.calls >= 0].all()


@pytest.mark.parametrize("inbred", [True, False])
def test_a_dozen_reads_a_chromosome_tell_doubled_haploids_from_an_f2(inbred):
    rng, cm = np.random.default_rng(0), np.arange(40) * 3.0
    gametes = (np.cumsum(rng.random((40, 200)) < 0.03, axis=0) + rng.integers(2, size=200)).astype(np.int8) % 2
    truth = gametes[:, :40] + (gametes[:, :40] if inbred else gametes[:, 40:80])
    panel = gametes[:, 80:, None].repeat(2, axis=2)
    reads = sequenced.draw_reads(rng, truth, 0.3, 0.01)
    calls = imputed(sequenced.observed_of(reads, (1 + cm * 1e6).astype(int), cm, panel)).calls
    assert np.mean(calls == 1) < 0.02 if inbred else np.mean(calls == 1) > 0.4


def test_markers_that_few_samples_have_read_are_not_taken_to_be_sure():
    rng, position = np.random.default_rng(3), np.arange(1, 601) * 100_000
    truth = mosaics(samples=100, markers=600, inbred=True).sum(axis=2, dtype=np.int8)
    reads = sequenced.draw_reads(rng, truth, rng.gamma(0.7, 1 / 0.7, (600, 1)))  # as uneven as GBS
    observed = sequenced.observed_of(reads, position, position / 1e6)
    estimate, n_read = imputed(observed), observed.reads.any(axis=2).sum(axis=1)
    one, two = estimate.heterozygous, (estimate.dosage - estimate.heterozygous) / 2
    stated = 1 - np.choose(estimate.calls, [1 - one - two, one, two])
    for markers in (n_read > 0) & (n_read < 5), n_read > 0:
        assert stated[markers].mean() == pytest.approx((estimate.calls != truth)[markers].mean(), rel=0.4)
