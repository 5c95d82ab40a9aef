"""Imputing sex chromosomes, alone and in campaigns."""

from dataclasses import replace

import numpy as np
import pytest

from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs import cheap_chip
from imputesweep.experiments.designs.observing import observe
from imputesweep.experiments.designs.panel import needs_phasing
from imputesweep.experiments.imputation import chip_imputing, stages
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.experiments.imputation.ploidy import within_ploidy
from imputesweep.experiments.studies import STUDIES
from imputesweep.experiments.studies.imputation.masks import RandomDesign
from imputesweep.experiments.studies.phasing.masks import PhaseDesign
from imputesweep.orchestrator.planning.keys import design_values, digest, scenario_key
from imputesweep.storage.genotypes import FEMALE, MALE, MISSING
from imputesweep.storage.truths.truth import read_chromosome
from sexed import X_MARKERS, herd, sexes, truth_of

DESIGN = RandomDesign(rate=0.1)
SINGLE = np.arange(60) % 2 == 0
TARGETS, PANEL = slice(16), slice(16, None)
BEAGLE = pytest.param("beagle", marks=pytest.mark.needs("beagle"))


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return truth_of(tmp_path_factory.mktemp("sexed") / "t.zarr", herd(SINGLE, names=("1", "Z", "W", "MT")))


def method_of(name):
    algorithm = IMPUTERS[name]
    return Method(name, algorithm, algorithm.parameters(**({"ne": 1000} if name == "beagle" else {})))


def imputed(name, observed):
    method, rng = method_of(name), np.random.default_rng(0)
    phaser = method.preparation() if observed.panel is not None else None
    return stages.impute(method, observed, rng, phaser and phaser.run(observed, rng))


def on_chip(chromosome, every):
    typed = np.arange(chromosome.n_variants) % every == 0
    return observe(chromosome.isel(samples=TARGETS), typed=typed, panel=chromosome.isel(samples=PANEL))


def assert_within_ploidy(estimate, observed):
    ploidy, calls = observed.ploidy, estimate.calls
    assert ((calls == MISSING) == (ploidy == 0)).all() and (np.isnan(estimate.dosage) == (ploidy == 0)).all()
    assert (calls[ploidy == 1] == 2 * (estimate.dosage[ploidy == 1] > 1)).all()
    assert (calls == observed.calls)[observed.calls != MISSING].all()
    if estimate.haplotypes is not None:
        assert (estimate.haplotypes.sum(axis=2) == np.where(ploidy == 0, 2 * MISSING, calls)).all()


@pytest.mark.parametrize("name", ["mean", "major", "stochastic", "knn", "ld_knn", "hmm"])
@pytest.mark.parametrize("chromosome", ["Z", "W", "MT"])
def test_every_imputer_keeps_to_the_ploidy(truth, name, chromosome):
    true = read_chromosome(truth, chromosome)
    hidden = np.random.default_rng(0).random(true.counts.shape) < 0.2
    for observed in on_chip(true, 3), observe(true, hidden=hidden):
        assert_within_ploidy(imputed(name, observed), observed)


@pytest.mark.parametrize("name", ["hmm", BEAGLE])
def test_the_hemizygous_sex_gets_no_more_errors_than_as_diploids(truth, name):
    true = read_chromosome(truth, "Z")
    observed, answer = on_chip(true, 12), true.counts[:, TARGETS]
    bound, free = imputed(name, observed), imputed(name, replace(observed, ploidy=None, panel_ploidy=None))
    assert_within_ploidy(bound, observed)
    single = (observed.ploidy == 1) & (answer != MISSING)
    assert (bound.calls != answer)[single].sum() <= (free.calls != answer)[single].sum()
    assert (bound.calls[observed.ploidy == 2] == 1).any()


def test_samples_that_lack_the_chromosome_are_not_shown(truth):
    shapes = []

    def impute(observed):
        shapes.append((observed.calls.shape[1], observed.panel.shape[1]))
        return imputed("mean", observed)

    within_ploidy(impute, on_chip(read_chromosome(truth, "W"), 2))
    assert shapes == [(8, 22)]


@pytest.mark.parametrize("targets, panel", [(SINGLE, ~SINGLE), (~SINGLE, SINGLE)])
def test_nothing_is_filled_where_one_side_lacks_the_chromosome(truth, targets, panel):
    w = read_chromosome(truth, "W")
    observed = observe(w.isel(samples=targets), typed=np.arange(20) < 10, panel=w.isel(samples=panel))
    assert (imputed("hmm", observed).calls == observed.calls).all()


def test_a_phased_panel_has_no_heterozygote_in_the_hemizygous_sex(truth):
    true = read_chromosome(truth, "Z")
    gaps = np.random.default_rng(0).random(true.counts.shape) < 0.9
    observed = on_chip(replace(true, call_genotype=np.where(gaps[..., None], MISSING, true.call_genotype)), 2)
    panel = method_of("hmm").preparation().run(observed, np.random.default_rng(0)).into(observed).panel
    is_heterozygous = panel[..., 0] != panel[..., 1]
    assert is_heterozygous.any() and not is_heterozygous[observed.panel_ploidy == 1].any()


@pytest.mark.parametrize("chromosome", ["Z", "W"])
def test_several_chips_keep_to_the_ploidy(truth, chromosome):
    true = read_chromosome(truth, chromosome)
    markers = np.arange(true.n_variants)
    chips = np.arange(16, dtype=np.int32) % 3, np.stack([markers % 2 == 0, markers % 6 == 0, markers < 0], axis=1)
    observed = observe(true.isel(samples=TARGETS), chips=chips, panel=true.isel(samples=PANEL))
    assert_within_ploidy(imputed("hmm", observed), observed)


def test_a_chip_that_is_imputed_for_a_model_gives_no_w_to_males(truth):
    population, design = Population(truth, ("W",)), cheap_chip.ChipDesign(None, 0.3, 44)
    gaps = cheap_chip.hide(population, Seeds(0, 0), design, np.arange(16), np.arange(16, 60))
    shown = type("Shown", (), {"gaps": gaps})
    dosages = chip_imputing.preparation(chip_imputing.Imputed()).run(shown, np.random.default_rng(0)).values
    assert ((dosages == MISSING) == ~SINGLE[TARGETS]).all()


@pytest.mark.parametrize("mask, given", [("random", {"rate": 0.3}), ("array", {"every": 3, "targets": 10})])
def test_masks_neither_show_nor_score_impossible_calls(truth, mask, given):
    population, mask = Population(truth, ("Z", "W")), STUDIES["imputation"].masks[mask]
    design, _ = mask.design(population, mask.parameters(genotyping_error=0.05, **given))
    for observed, answer in mask.hide(population, Seeds(0, 0), design):
        for calls in observed.calls, np.where(answer.hidden, answer.calls, MISSING):
            assert not (calls[observed.ploidy == 1] == 1).any() and (calls[observed.ploidy == 0] == MISSING).all()
        assert_within_ploidy(imputed("hmm", observed), observed)


def test_keys_change_only_where_ploidy_changes_the_numbers(tmp_path):
    def changed(truth, chromosomes):
        """Whether the key differs from that of the calls alone: in the imputation study, and in the phasing study."""
        found = []
        for study, mask in (STUDIES["imputation"], "random"), (STUDIES["phasing"], "phase"):
            plain = digest(study.name, study.revision, 0, truth.digest, chromosomes, mask, design_values(DESIGN))
            found.append(scenario_key(study, 0, Population(truth, chromosomes), mask, DESIGN) != plain)
        return found

    def store(name, single, errors, sex=None):
        return truth_of(tmp_path / f"{name}.zarr", herd(single, names=("1", "X"), errors=errors), sex, phased=True)

    clean, with_errors, cows = store("a", SINGLE, 0), store("b", SINGLE, 0.01), store("c", SINGLE & False, 0.01)
    assert changed(clean, ("1", "X")) == [True, False]
    assert changed(with_errors, ("1", "X")) == [True, True]
    assert changed(with_errors, ("1",)) == changed(cows, ("1", "X")) == [False, False]
    assert clean.karyotypes.key(["X"]) == store("d", SINGLE, 0, sexes(SINGLE)).karyotypes.key(["X"])
    # Calls that become missing leave gaps in a panel that was complete.
    assert [needs_phasing(Population(each, ("X",)), None) for each in (clean, with_errors)] == [False, True]


def test_the_key_follows_a_given_sex_that_the_calls_cannot_tell(tmp_path):
    lines = {name: genotype[..., [0, 0]] for name, genotype in herd(SINGLE, names=("1", "X")).items()}
    keys = set()
    for sex in MALE, FEMALE:
        truth = truth_of(tmp_path / f"{sex}.zarr", lines, sexes(SINGLE, sex))
        keys.add(scenario_key(STUDIES["imputation"], 0, Population(truth, ("X",)), "random", DESIGN))
    assert len(keys) == 2


def test_the_phasing_study_scores_only_calls_that_can_be_heterozygous(tmp_path):
    truth = truth_of(tmp_path / "t.zarr", herd(SINGLE, names=("1", "X"), errors=0.01), phased=True)
    hide = STUDIES["phasing"].masks["phase"].hide
    [(_, answer)] = hide(Population(truth, ("X",)), Seeds(0, 0), PhaseDesign(None, 0))
    assert answer.hidden[:, SINGLE].any() and not answer.hidden[: X_MARKERS - 30, SINGLE].any()
