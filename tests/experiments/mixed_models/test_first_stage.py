from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from field_trials import LME4_TERMS, REFERENCES, maize, oats, unbalanced_maize
from imputesweep import InputError
from imputesweep.experiments.mixed_models.first_stage import line_means
from imputesweep.experiments.mixed_models.second_stage import genetic_variances
from imputesweep.experiments.mixed_models.terms import random_terms
from imputesweep.storage.metadata.trials import Trial


def as_trial(plots):
    codes = [pd.factorize(plots[name], sort=True)[0] for name in ("line", "environment", "replicate", "block")]
    return Trial(plots["value"].to_numpy(), *codes), sorted(set(plots["line"]))


def made_up_trial(seed, lines=12, environments=3, kept=0.7):
    rng = np.random.default_rng(seed)
    line, environment, replicate = np.indices((lines, environments, 2)).reshape(3, -1)
    block = rng.integers(3, size=len(line))
    terms = [
        line,
        environment,
        line * 9 + environment,
        environment * 9 + replicate,
        (environment * 9 + replicate) * 9 + block,
    ]
    value = 10 + sum(rng.normal(size=1000)[term] for term in terms) + rng.normal(size=len(line))
    return Trial(value, line, environment, replicate, block).plots(rng.random(len(line)) < kept)


def same(levels):
    return (levels[:, None] == levels).astype(float)


def deviance(value, fixed, covariance):
    """REML, and the generalised least-squares estimates, from the textbook's dense formulae."""
    inverse = np.linalg.inv(covariance)
    information = fixed.T @ inverse @ fixed
    estimates = np.linalg.solve(information, fixed.T @ inverse @ value)
    rest = value - fixed @ estimates
    return np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1] + rest @ inverse @ rest, estimates


def dense_reml(value, fixed, kernels, known=0):
    def objective(variances):
        return deviance(value, fixed, known + np.tensordot(variances, kernels, 1))[0]

    start = np.ones(len(kernels))
    return minimize(objective, start, bounds=[(1e-9, None)] * len(start), tol=1e-13).x


@pytest.mark.parametrize("plots", [oats, unbalanced_maize])
def test_blues_and_variances_are_lme4s(data, plots):
    trial, names = as_trial(plots(data))
    expected = pd.read_csv(REFERENCES / f"lme4_{plots.__name__}.csv", index_col="name")
    means = line_means(trial)
    assert len(means.components) == expected["standard_error"].isna().sum()
    for term, variance in means.components.items():
        assert variance == pytest.approx(expected["value"][LME4_TERMS[term]], abs=1e-4)
    assert means.value == pytest.approx(expected["value"][names].to_numpy(), abs=1e-5)
    assert np.sqrt(np.diag(means.covariance)) == pytest.approx(expected["standard_error"][names].to_numpy(), abs=1e-5)


def test_blues_follow_the_published_ones(data):
    published = pd.read_csv(data / "maize_drops" / "drops_blues_10env.csv.gz")
    plots = maize(data)
    trial, names = as_trial(plots[plots["environment"].isin(published["Experiment"])])
    assert pd.Series(line_means(trial).value, names).corr(published.groupby("Variety_ID")["grain.yield"].mean()) > 0.99


@pytest.mark.parametrize(("kind", "seed"), [("blue", 1), ("blue", 2), ("refined", 3), ("blup", 4), ("gblup", 5)])
def test_each_first_stage_is_its_dense_twin(kind, seed):
    trial = made_up_trial(seed)
    lines = np.eye(12)[trial.line]
    related = np.cov(np.random.default_rng(seed).normal(size=(12, 30))) if kind == "gblup" else np.eye(12)
    means = line_means(trial, kind, (np.arange(12), related - 1e-3 * np.eye(12)))
    kernels = [*map(same, random_terms(trial).values()), lines @ related @ lines.T, np.eye(len(lines))]
    if kind == "blue":
        del kernels[-2]
    mean = np.ones((len(lines), 1))
    variances = dense_reml(trial.value, lines if kind == "blue" else mean, kernels)
    assert list(means.components.values()) == pytest.approx(variances, rel=2e-3, abs=2e-3)
    covariance = np.tensordot(variances, kernels, 1)
    if kind in ("blup", "gblup"):
        level = deviance(trial.value, mean, covariance)[1]
        expected = level + variances[-2] * related @ lines.T @ np.linalg.solve(covariance, trial.value - level)
    else:
        covariance -= variances[-2] * kernels[-2] if kind == "refined" else 0
        expected, precision = deviance(trial.value, lines, covariance)[1], lines.T @ np.linalg.solve(covariance, lines)
        assert means.covariance == pytest.approx(np.linalg.inv(precision), rel=5e-3)
        assert means.weight == pytest.approx(np.diag(precision), rel=5e-3)
    assert means.value == pytest.approx(expected, abs=2e-3)


def test_in_a_balanced_trial_blues_are_means_and_blups_shrink_them_alike():
    trial = made_up_trial(2, kept=1)
    trial = replace(trial, block=np.zeros_like(trial.block))
    plain = trial.value.reshape(12, -1).mean(axis=1)
    assert line_means(trial).value == pytest.approx(plain)
    shrinkage = (line_means(trial, "blup").value - plain.mean()) / (plain - plain.mean())
    assert np.ptp(shrinkage) < 1e-6 < shrinkage[0] < 1


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_unit_of_a_trait_does_not_matter(unit):
    trial = made_up_trial(6)
    assert line_means(replace(trial, value=unit * trial.value)).value / unit == pytest.approx(line_means(trial).value)


@pytest.mark.parametrize("kind", ["blue", "refined", "blup"])
def test_sparse_and_degenerate_trials_give_numbers(kind):
    for seed in range(4):
        trial = made_up_trial(seed, lines=6, environments=1 + seed % 4, kept=0.4)
        apart = replace(trial, environment=trial.line % 2)
        exact = replace(trial, value=trial.line + 0.5 * trial.environment)
        assert all(np.isfinite(line_means(one, kind).value).all() for one in (trial, apart, exact))


def test_too_many_lines_are_refused():
    line = np.arange(30_000) // 2
    with pytest.raises(InputError, match="15,000 lines; the limit is 10,000"):
        line_means(Trial(line * 1.0, line, *[np.zeros_like(line)] * 3))


def test_the_genetic_residual_is_its_dense_twin():
    rng = np.random.default_rng(1)
    markers, errors = rng.normal(size=(60, 20)) / 20**0.5, np.diag(rng.uniform(0.1, 2, 60)) + 0.5
    value = markers @ rng.normal(size=20) + rng.multivariate_normal(np.zeros(60), errors + np.eye(60))
    related, mean = markers @ markers.T, np.ones((60, 1))
    expected = dense_reml(value, mean, [related, np.eye(60)], errors)
    assert expected.min() > 0.1
    assert genetic_variances(related, value, mean, errors) == pytest.approx(expected, rel=1e-3)
