"""The built-in imputer as a user meets it."""

import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.imputation import naive
from imputesweep.experiments.imputation.hmm import Hmm, estimated_r2, impute
from imputesweep.experiments.imputation.hmm.cohort import gather_cohort
from imputesweep.experiments.populations.simulate import SIMULATIONS
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import MISSING, allele_counts
from imputesweep.storage.truths.importing import import_truth


@cache
def simulated(name):
    recipe = SIMULATIONS[name]
    parameters = recipe.parameters(samples=200, markers=600, chromosomes=1, length=30)
    return recipe.simulate(np.random.default_rng(1), parameters)[0]


def at_random(chromosome, rate=0.05):
    truth = allele_counts(chromosome.call_genotype)
    calls = np.where(np.random.default_rng(0).random(truth.shape) < rate, np.int8(MISSING), truth)
    return Observed(chromosome.variant_position, chromosome.variant_cm, calls, np.ones(len(calls), bool)), truth


def on_chip(chromosome, every=10, targets=50):
    truth, typed = (
        allele_counts(chromosome.call_genotype[:, :targets]),
        np.arange(len(chromosome.variant_cm)) % every == 0,
    )
    calls = np.where(typed[:, None], truth, np.int8(MISSING))
    return Observed(
        chromosome.variant_position, chromosome.variant_cm, calls, typed, chromosome.call_genotype[:, targets:]
    ), truth


def run(observed, seed=0, **parameters):
    return impute(observed, np.random.default_rng(seed), Hmm(**parameters))


def error(observed, truth, estimate):
    return (estimate.calls != truth)[observed.calls == MISSING].mean()


def switch_error(genotype, haplotypes):
    both = (allele_counts(genotype) == 1) & (allele_counts(haplotypes) == 1)
    agree = genotype[..., 0] == haplotypes[..., 0]
    return np.concatenate([np.diff(row[keep]) for row, keep in zip(agree.T, both.T, strict=True)]).mean()


@pytest.mark.parametrize("name", ("dh_landrace", "livestock"))
@pytest.mark.parametrize("mask", [partial(at_random, rate=0.3), on_chip])
def test_the_defaults_are_near_the_best_of_a_sweep(name, mask):
    observed, truth = mask(simulated(name))
    estimate = run(observed)
    best = min(error(observed, truth, run(observed, ne=ne, err=1e-3)) for ne in (30, 300, 3000))
    assert error(observed, truth, estimate) < 1.25 * best
    assert error(observed, truth, estimate) < 0.1 * error(observed, truth, naive.major(observed, None, None))


def test_estimates_recover_the_rates_that_made_the_targets():
    rng = np.random.default_rng(0)
    panel, cm = rng.integers(2, size=(2000, 100), dtype=np.int8), np.arange(2000) / 10
    segment = np.cumsum(rng.random((2000, 30)) < -np.expm1(-0.04 * 500 / 100 * 0.1), axis=0)
    donor = np.take_along_axis(rng.integers(100, size=(2000, 30)), segment, axis=0)
    calls = 2 * (np.take_along_axis(panel, donor, axis=1) ^ (rng.random((2000, 30)) < 0.01))
    observed = Observed(np.arange(2000), cm, calls, cm >= 0, np.stack([panel, panel], axis=-1))
    assert run(observed).chosen == pytest.approx({"ne": 1.5 * 500, "err": 0.01}, rel=0.15)  # see fit.CAUTION_AMONG_FEW
    assert list(run(observed, ne=100).chosen) == ["err"]


def test_the_scale_of_the_map_changes_ne_and_not_the_answer():
    observed, _ = on_chip(simulated("dh_landrace"))
    plain, stretched = run(observed), run(replace(observed, cm=observed.cm * 64))
    assert stretched.chosen["ne"] == pytest.approx(plain.chosen["ne"] / 64)
    np.testing.assert_allclose(stretched.dosage, plain.dosage, atol=1e-4)


@pytest.mark.parametrize(("middle", "call"), [(1, 0), (19, 2)])
def test_the_map_decides_which_side_of_a_crossover_a_marker_follows(middle, call):
    panel = np.array([[[0, 0], [1, 1]]] * 3, np.int8)
    calls, typed = np.int8([[0], [MISSING], [2]]), np.array([True, False, True])
    observed = Observed(np.arange(3), np.array([0.0, middle, 20]), calls, typed, panel)
    assert run(observed, ne=1, err=1e-4).calls[1, 0] == call


@pytest.mark.parametrize("name", ("dh_landrace", "livestock"))
def test_estimated_r2_tracks_the_real_one(name):
    observed, truth = on_chip(simulated(name), every=30, targets=100)
    estimate = run(observed)
    scored = np.flatnonzero(~observed.typed & (truth.std(axis=1) > 0.3) & (estimate.dosage.std(axis=1) > 0))
    real = np.array([np.corrcoef(truth[marker], estimate.dosage[marker])[0, 1] ** 2 for marker in scored])
    assert np.corrcoef(real, estimate.r2[scored])[0, 1] > 0.65
    assert estimate.r2[scored].mean() == pytest.approx(real.mean(), abs=0.1)


def test_estimated_r2_on_paper():
    dosage = np.float32([[0, 2], [0.5, 1.5], [1, 1], [0, 0]])
    assert estimated_r2(dosage, np.array([0, 1.5, 1, 0])).tolist() == [1, 0.25, 0, 0]


def test_a_panel_comes_back_complete_and_phased():
    herd = simulated("livestock")
    observed, truth = at_random(herd)
    haplotypes = impute(observed, np.random.default_rng(0), Hmm()).haplotypes
    assert (allele_counts(haplotypes) != truth).mean() < 0.001
    assert switch_error(herd.call_genotype, haplotypes) < 0.01


def test_markers_from_a_panel_are_phased_with_the_typed_ones():
    herd = simulated("livestock")
    assert switch_error(herd.call_genotype[:, :50], run(on_chip(herd, every=3)[0]).haplotypes) < 0.02


def test_a_call_at_a_marker_off_the_chip_is_kept():
    observed, truth = on_chip(simulated("livestock"))
    calls = observed.calls.copy()
    calls[5] = 2 - truth[5]
    assert (run(replace(observed, calls=calls)).calls[5] == calls[5]).all()


def test_the_seed_decides_the_result():
    observed, _ = at_random(simulated("livestock"))
    first, again, other = (run(observed, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.haplotypes, again.haplotypes)
    np.testing.assert_array_equal(first.dosage, again.dosage)
    assert (first.dosage != other.dosage).any()


def test_lines_are_told_from_outbred_samples():
    lines, herd = (allele_counts(simulated(name).call_genotype) for name in ("dh_landrace", "livestock"))
    assert gather_cohort(lines).is_line.all()
    assert gather_cohort(herd).is_line.mean() < 0.03  # a few animals are homozygous all along
    filled_with_ones = np.where(np.random.default_rng(0).random(lines.shape) < 0.04, np.int8(1), lines)
    assert gather_cohort(filled_with_ones).is_line.all()
    herd[:, 7] &= 2
    herd[100:104, 7] = 1  # all that is left of an inbred animal's heterozygosity
    assert not gather_cohort(herd).is_line[7]
    lines[100:104, 7] = 1
    assert np.flatnonzero(~gather_cohort(lines).is_line).tolist() == [7]


@pytest.mark.parametrize("mask", [at_random, on_chip])
@pytest.mark.parametrize("hybrids", [10, 100])
def test_lines_and_their_hybrids_together(mask, hybrids):
    lines = simulated("dh_landrace")
    genotype, crossed = lines.call_genotype.copy(), np.arange(200) % (200 // hybrids) == 0
    genotype[:, crossed, 1] = genotype[:, np.roll(crossed, 1), 0]
    observed, truth = mask(replace(lines, call_genotype=genotype))
    estimate, inbred = run(observed), ~crossed[: truth.shape[1]]
    assert error(observed, truth, estimate) < 0.03
    assert (estimate.calls[:, inbred] == 1).mean() < 0.002


def test_what_heterozygosity_selfing_has_left_is_imputed():
    lines, rng = simulated("dh_landrace"), np.random.default_rng(0)
    genotype = lines.call_genotype.copy()
    for line, start in enumerate(rng.integers(500, size=100)):
        genotype[start : start + 100, line, 1] = lines.call_genotype[start : start + 100, 100 + line, 0]
    observed, truth = at_random(replace(lines, call_genotype=genotype))
    assert (run(observed).calls == 1)[(truth == 1) & (observed.calls == MISSING)].mean() > 0.85


def selfed(rng, generations, markers=300, plants=150):
    """The (markers, plants, 2) alleles of a cross of two lines, on one Morgan."""
    genotype = np.tile(np.int8([0, 1]), (markers, plants, 1)) ^ rng.integers(2, size=(markers, 1, 1), dtype=np.int8)
    for _ in range(generations):
        strand = np.cumsum(rng.random(genotype.shape) < np.r_[0.5, np.full(markers - 1, 1 / markers)][:, None, None], 0)
        genotype = np.take_along_axis(genotype, strand % 2, axis=2)
    return genotype


def along_a_morgan(calls, **more):
    cm = np.linspace(0, 100, len(calls))
    return Observed(np.arange(len(calls)), cm, calls.astype(np.int8), **{"typed": cm >= 0, **more})


@pytest.mark.parametrize("generations", [3, 5])
def test_selfed_plants_with_many_gaps_keep_their_heterozygotes(generations):
    rng = np.random.default_rng(0)
    truth = allele_counts(selfed(rng, generations))
    observed = along_a_morgan(np.where(rng.random(truth.shape) < 0.6, MISSING, truth))
    assert (run(observed).calls == 1)[(truth == 1) & (observed.calls == MISSING)].mean() > 0.8


def test_an_f2_with_one_read_a_marker_is_not_taken_for_lines():
    rng = np.random.default_rng(0)
    truth = allele_counts(selfed(rng, 1))
    depth = rng.poisson(0.8, truth.shape)
    alternative = rng.binomial(depth, truth / 2)
    calls = np.select([depth == 0, alternative == 0, alternative == depth], [MISSING, 0, 2], 1).astype(np.int8)
    assert gather_cohort(calls).is_line[(truth == 1).mean(axis=0) > 0.25].mean() < 0.1


def test_ne_suits_a_few_founders_however_many_the_targets():
    rng = np.random.default_rng(0)
    founders, typed = rng.integers(2, size=(300, 19), dtype=np.int8), np.arange(300) % 8 == 0
    segment = np.cumsum(rng.random((300, 600)) < 0.015, axis=0)
    truth = 2 * np.take_along_axis(founders, np.take_along_axis(rng.integers(19, size=(300, 600)), segment, 0), 1)
    truth[100:160, :5] = founders[100:160, :5] + founders[100:160, 5:10]  # what selfing has left
    calls = np.where(typed[:, None], truth, MISSING)
    observed = along_a_morgan(calls, typed=typed, panel=np.stack([founders, founders], axis=-1))
    assert error(observed, truth, run(observed)) < 1.1 * error(observed, truth, run(observed, ne=20))


def test_the_start_of_a_chromosome_is_as_good_as_its_end():
    recipe, errors = SIMULATIONS["livestock"], np.zeros(2)
    parameters = recipe.parameters(samples=1200, markers=801, chromosomes=3, length=40)
    for herd in recipe.simulate(np.random.default_rng(0), parameters):
        mirrored = replace(herd, call_genotype=herd.call_genotype[::-1], variant_cm=40 - herd.variant_cm[::-1])
        for side, (one, stretch) in enumerate([(herd, slice(80)), (mirrored, slice(-80, None))]):
            observed, truth = on_chip(one, targets=400)
            errors[side] += (run(observed).calls != truth)[stretch].sum()
    assert errors[0] < 1.3 * errors[1]


def test_a_long_chromosome_of_few_samples_stays_finite():
    genotype = np.random.default_rng(0).integers(2, size=(3000, 3, 2), dtype=np.int8)
    calls = np.where(np.arange(3000)[:, None] % 50 == np.arange(3), np.int8(MISSING), allele_counts(genotype))
    estimate = run(Observed(np.arange(3000), np.arange(3000) / 1000, calls, np.ones(3000, bool)))
    assert np.isfinite(estimate.dosage).all()


@settings(max_examples=150)
@given(
    markers=st.sampled_from([1, 2, 3, 32, 33, 70]),
    targets=st.sampled_from([1, 2, 5, 65, 130]),
    panel=st.sampled_from([0, 0, 1, 3, 65, 130]),
    inbred=st.booleans(),
    frequency=st.sampled_from([0, 0.02, 0.5, 1]),
    missing=st.sampled_from([0, 0.3, 1]),
    spacing=st.sampled_from([0, 1e-7, 1, 500]),
    parameters=st.sampled_from([{}, {"ne": 1e-3, "err": 1e-30}, {"ne": 1e12, "err": 0.49}]),
)
def test_odd_input_gets_a_whole_answer(markers, targets, panel, inbred, frequency, missing, spacing, parameters):
    rng = np.random.default_rng(markers + targets)
    genotype = (rng.random((markers, targets + panel, 2)) < frequency).astype(np.int8)[..., [0, 1 - inbred]]
    typed = np.arange(markers) % 3 != 1 if panel else np.ones(markers, bool)
    known = typed[:, None] & (rng.random((markers, targets)) >= missing)
    calls = np.where(known, allele_counts(genotype[:, :targets]), np.int8(MISSING))
    position = np.arange(markers) // 2
    observed = Observed(position, position * float(spacing), calls, typed, genotype[:, targets:] if panel else None)

    estimate = run(observed, **parameters)
    assert np.isin(estimate.haplotypes, (0, 1)).all()
    np.testing.assert_array_equal(estimate.calls, estimate.haplotypes.sum(axis=2))
    np.testing.assert_array_equal(estimate.calls[known], calls[known])
    np.testing.assert_array_equal(estimate.dosage[known], calls[known])
    assert (np.abs(estimate.dosage - 1) <= 1).all()
    assert (np.abs(estimate.dosage - estimate.calls) < 1.01).all()
    assert ((estimate.r2 >= 0) & (estimate.r2 <= 1)).all()
    assert all(0 < value < np.inf for value in estimate.chosen.values())
    # Whatever the shapes and strides, each kernel is compiled once. These inputs reach none of families or reads.
    for module in [one for name, one in sys.modules.items() if name.rpartition(".")[0] == impute.__module__]:
        assert not [name for name, value in vars(module).items() if len(getattr(value, "signatures", ())) > 1]


@pytest.mark.parametrize("parameters", [{"ne": 0}, {"ne": True}, {"ne": "best"}, {"err": 0}, {"err": 0.5}])
def test_impossible_parameters_are_refused(parameters):
    with pytest.raises(pydantic.ValidationError):
        Hmm(**parameters)


@pytest.mark.needs("beagle")
def test_cattle_are_imputed_as_well_as_by_tuned_beagle(data, tmp_path):
    folder = data / "cattle_4breeds"
    truth = import_truth(Source(path=folder / "cattle.vcf.gz", genetic_map=folder / "map.csv"), tmp_path / "t").truth
    herd, mask, beagle = Population(truth, ("1",)), IMPUTATION.masks["array"], IMPUTATION.algorithms["beagle"]
    ((observed, answer),) = mask.hide(herd, Seeds(1, 0), mask.design(herd, mask.parameters(every=10, targets=50))[0])
    rival = beagle.run(observed, np.random.default_rng(0), beagle.parameters(ne=100, window=100))
    assert error(observed, answer.calls, run(observed)) < error(observed, answer.calls, rival)
