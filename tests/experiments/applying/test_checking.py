from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from campaigns import genotypes_of, mosaics
from imputesweep.experiments.applying.checking import calibration, clues, effort
from imputesweep.experiments.applying.checking.calibration import error_chances
from imputesweep.experiments.applying.checking.findings import Route, findings_of, sketch
from imputesweep.experiments.applying.checking.shared_gaps import gaps_to_copy, scarcity_among
from imputesweep.experiments.applying.checking.trials import STAND_IN, try_filling, try_lifting
from imputesweep.experiments.applying.checking.verdicts import judge
from imputesweep.experiments.contract.observed import Estimate
from imputesweep.experiments.designs.observing import observe
from imputesweep.experiments.imputation import hmm
from imputesweep.experiments.imputation.hmm.model import working_map
from imputesweep.experiments.imputation.stages import Stage, lift_chips


def naive_codes(observed, estimate, shares):
    cm, codes = working_map(observed.cm), np.full(observed.calls.shape, clues.NOT_IMPUTED)
    for marker, sample in zip(*np.nonzero((observed.calls < 0) & (estimate.calls >= 0)), strict=True):
        known, call = cm[observed.calls[:, sample] >= 0], estimate.calls[marker, sample]
        left = cm[marker] - known[known < cm[marker]].max(initial=-1e6)
        right = known[known > cm[marker]].min(initial=1e6) - cm[marker]
        reach = np.clip(round(2 * np.log2(1 / (1 / left + 1 / right) / clues.SHORTEST_REACH)), 0, 31)
        distance = min(abs(estimate.dosage[marker, sample] - call), 0.5)
        if isinstance(estimate, clues.Seconded):
            distance = (distance + 2 * min(abs(estimate.second_dosage[marker, sample] - call), 1)) / 3
        doubt = (distance > clues.DOUBT_EDGES).sum()
        rarity = (1 - shares[marker, call] > clues.RARITY_EDGES).sum()
        variety = (1 - shares[marker].max() > clues.VARIETY_EDGES).sum()
        codes[marker, sample] = np.ravel_multi_index((int(call == 1), doubt, reach, rarity, variety), clues.SHAPE)
    return codes


def test_the_clues_are_those_of_their_naive_twin():
    rng = np.random.default_rng(0)
    observed = observe(genotypes_of(mosaics()), hidden=rng.random((60, 30)) < np.linspace(0, 1, 30))
    estimate = Estimate(rng.integers(-1, 3, (60, 30), np.int8), 2 * rng.random((60, 30), np.float32))
    shares = rng.dirichlet([0.3] * 3, 60)
    for one in estimate, clues.Seconded(**vars(estimate), second_dosage=2 * rng.random((60, 30), np.float32)):
        np.testing.assert_array_equal(clues.encode(observed, one, shares), naive_codes(observed, one, shares))


def test_the_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(300, 4))
    wrong = rng.random(300) < expit(terms @ [1, -2, 0, 0.5])
    theirs = LogisticRegression(fit_intercept=False, tol=1e-10).fit(terms, wrong).coef_[0]
    assert calibration._regression(terms, np.zeros(300), wrong, np.ones(300)) == pytest.approx(theirs, abs=1e-4)


def erring(truth, error, rng):
    """An imputer that is sure of every call, and wrong with a chance that is given for each sample."""

    def impute(observed):
        calls = np.where((observed.calls < 0) & (rng.random(truth.shape) < error), (truth + 1) % 3, truth)
        return Estimate(calls.astype(np.int8), calls.astype(np.float32))

    return impute


def test_the_errors_of_an_imputer_with_no_dosages_are_found_sample_by_sample():
    rng = np.random.default_rng(0)
    herd, error = genotypes_of(mosaics(samples=60, markers=3000)), np.repeat([0.02, 0.1, 0.7], [40, 15, 5])
    observed, impute = observe(herd, hidden=rng.random((3000, 60)) < 0.1), erring(herd.counts, error, rng)
    scarcity = scarcity_among(observed.calls < 0, 60)
    assert not scarcity.any()
    hidden, estimate = try_filling(observed, scarcity, impute, 0.2, rng)
    assert (estimate.calls == observed.calls)[observed.calls >= 0].all()
    stage = Stage(0, np.arange(60), observed, impute(observed), ~observed.typed)
    findings = findings_of(Route(0, 0), np.arange(60), stage, observed.calls, hidden, scarcity)
    verdicts = judge([sketch(findings)], 60)
    chances = error_chances(verdicts.calibrations[findings.route], findings, findings.code, slice(None), None)
    stated = chances.sum(axis=0) / (observed.calls < 0).sum(axis=0)
    assert [stated[error == one].mean() for one in (0.02, 0.1, 0.7)] == pytest.approx([0.02, 0.1, 0.7], rel=0.3)
    assert verdicts.is_poor.tolist() == (error == 0.7).tolist()


def test_a_copy_does_not_show_what_its_twin_hides():
    genotype = mosaics(missing=0.1)
    genotype[:, 1] = genotype[:, 0]
    shown = []

    def impute(observed):
        shown.append(observed.calls)
        return Estimate(observed.calls.clip(0), observed.calls.clip(0).astype(np.float32))

    scarcity = np.zeros(len(genotype), np.int8)
    hidden, _ = try_filling(observe(genotypes_of(genotype)), scarcity, impute, 0.3, np.random.default_rng(0))
    assert (hidden.sample == 0).any()
    assert (shown[0][:, 0] == shown[0][:, 1]).all()


def test_a_trial_shows_neither_its_hidden_markers_nor_its_stand_ins_in_the_panel():
    herd, rng = genotypes_of(mosaics(samples=50, markers=900)), np.random.default_rng(0)
    panel, typed = herd.isel(samples=slice(10, None)), np.arange(900) % 3 == 0
    observed, shown = (
        observe(herd.isel(samples=slice(10)), chips=(np.zeros(10, np.int32), typed[:, None]), panel=panel),
        [],
    )

    def impute(one):
        shown.append(one)
        return hmm.impute(one, rng, hmm.Hmm())

    plan, lift = effort.LiftingEffort(2, 1.0, stand_ins=4, share=0.2), partial(lift_chips, run=impute, needs_phase=True)
    hidden = try_lifting(observed, panel.counts, lift, plan, rng)[0]
    assert [(one.calls.shape[1], one.panel.shape[1]) for one in shown] == [(14, 36)] * 2
    assert all((one.calls[~one.typed] == -1).all() and len(one.typed) <= 180 + 120 for one in shown)
    assert typed[hidden.marker[hidden.sample != STAND_IN]].all()
    assert np.count_nonzero(~typed[hidden.marker]) == 2 * 4 * 120
    assert 0 < hidden.wrong.mean() < 0.5 * hidden.unusual.mean()

    whole = try_lifting(observed, panel.counts, lift, replace(plan, trials=effort.FOLDS, share=1), rng)[0]
    assert set(whole.marker[whole.sample != STAND_IN]) == set(np.flatnonzero(typed))


@pytest.mark.parametrize(("chips", "panel"), [([5], 5000), ([200], 2800), ([2000, 3], 1000), ([50_000], 300)])
def test_a_large_job_spends_a_fixed_share_of_its_work_on_the_check(chips, panel):
    plan, reading = effort.lifting_effort(500_000, chips, panel, phased=False), effort.READING * panel * len(chips)
    spent = plan.trials * plan.share * (sum(map(plan.of_chip, chips)) + plan.stand_ins + reading)
    assert all(map(plan.of_chip, chips)) and plan.stand_ins
    assert spent == pytest.approx(effort.SHARE * (sum(chips) + reading), rel=0.02)


def test_a_copied_gap_leaves_as_many_calls_as_its_model_has_also_where_all_markers_lack_many():
    rng = np.random.default_rng(0)
    missing = rng.random((400, 2000)) < np.linspace(0.5, 0.98, 400)[:, None]
    models, complete = np.arange(340, 400), np.zeros((60, 2000), bool)
    n_left = np.count_nonzero(~missing[:60] & ~gaps_to_copy(missing, models, missing[:60]), axis=1)
    assert n_left.mean() == pytest.approx(np.count_nonzero(~missing[models], axis=1).mean(), rel=0.05)
    assert (gaps_to_copy(missing, models, complete) == missing[models]).all()
