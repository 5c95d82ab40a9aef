"""Prediction beside sites and covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import ElasticNet

from campaigns import population
from field_trials import inbred_families
from imputesweep import InputError
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.mixed_models.fixed_effects import adjusted, adjustment, basis_of
from imputesweep.experiments.mixed_models.kinship import Filters, usable
from imputesweep.experiments.studies.prediction.blanket import markov_blanket
from imputesweep.experiments.studies.prediction.masks import FoldsMask, design_folds, hide_folds
from imputesweep.experiments.studies.prediction.penalised import _leave_one_out_errors
from imputesweep.experiments.studies.prediction.study import PREDICTION
from imputesweep.storage.metadata.phenotypes import PhenotypeFile

N, MARKERS, FAMILIES = 120, 150, 4
FAMILY = np.arange(N) % FAMILIES
NAMES = [f"s{i}" for i in range(N)]
HAPLOTYPES = inbred_families(FAMILY, MARKERS)
GENETIC = np.random.default_rng(1).normal(size=MARKERS) @ HAPLOTYPES / 3


@pytest.fixture(scope="module")
def designed(tmp_path_factory):
    """A function from a table to its population, design and notes."""
    folder = tmp_path_factory.mktemp("families")
    people = population(folder / "lines.zarr", np.stack([HAPLOTYPES, HAPLOTYPES], axis=2))

    def design(plots, covariates=(), **options):
        plots.to_csv(folder / "plots.csv", index=False)
        own = replace(people, phenotypes=PhenotypeFile(phenotypes=folder / "plots.csv", **options))
        return own, *design_folds(own, FoldsMask(trait="y", folds=4, covariates=covariates))

    return design


def folds(made):
    people, design, _ = made
    return list(hide_folds(people, Seeds(1, 0), design))


def fit(fold, name="gblup", **given):
    algorithm = PREDICTION.algorithms[name]
    return algorithm.run(fold, np.random.default_rng(0), algorithm.parameters(**given))


def ability(made):
    return np.mean([np.corrcoef(fit(fold).predicted, answer.value)[0, 1] for fold, answer in folds(made)])


def family_at_each_place(seed, column, replicates, checks):
    """No genetics at all."""
    grown = [*zip(NAMES, FAMILY, strict=True), *((f"check{i}", f) for i in range(checks) for f in range(FAMILIES))]
    plots = pd.DataFrame(grown * replicates, columns=["line", column])
    return plots.assign(y=2 * plots[column] + np.random.default_rng(seed).normal(size=len(plots)))


@pytest.mark.parametrize(
    ("column", "replicates", "checks", "unadjusted"),
    [
        ("location", 1, 0, {"environment_column": []}),
        ("year", 2, 0, {"environment_column": []}),
        ("site", 1, 2, {"link_by": "checks"}),
        ("block", 1, 0, {"block_column": []}),
    ],
)
def test_a_family_at_each_place_is_not_predicted(designed, column, replicates, checks, unadjusted):
    tables = [family_at_each_place(seed, column, replicates, checks) for seed in range(10)]
    assert abs(np.mean([ability(designed(plots)) for plots in tables])) < 0.08
    assert np.mean([ability(designed(plots, **unadjusted)) for plots in tables[:3]]) > 0.2


def test_lines_at_random_over_sites_are_predicted_as_if_there_were_one(designed):
    rng = np.random.default_rng(2)
    one = pd.DataFrame({"line": NAMES, "y": GENETIC + rng.normal(size=N)})
    site = rng.integers(4, size=N)
    several = one.assign(site=site, y=one["y"] + 8 * site)
    assert ability(designed(several)) == pytest.approx(ability(designed(one)), abs=0.03)
    assert ability(designed(several)) > 0.5 > 0.25 > ability(designed(several, environment_column=[]))


def animals(seed=3):
    """Sex goes with the family, so the markers would predict it."""
    rng = np.random.default_rng(seed)
    male, age = rng.random(N) < 0.2 + 0.2 * FAMILY, rng.uniform(1, 9, N)
    weight = 20 + GENETIC + 6 * male + 0.5 * age + rng.normal(size=N)
    return pd.DataFrame({"line": NAMES, "sex": np.where(male, "M", "F"), "age": age, "y": weight})


def joint_fit(fixed, markers, value, penalty):
    """Henderson's equations: the effects of both, and the REML deviance."""
    both = np.column_stack([fixed, markers])
    equations = both.T @ both + np.diag([0] * fixed.shape[1] + [penalty] * markers.shape[1])
    effects = np.linalg.solve(equations, both.T @ value)
    logdet = np.linalg.slogdet(equations)[1] - markers.shape[1] * np.log(penalty)
    return effects, logdet + (len(value) - fixed.shape[1]) * np.log(value @ (value - both @ effects))


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("gblup", {}),
        ("rrblup", {}),
        ("ridge", {"penalty": 0.5}),
        ("lasso", {"penalty": 0.05}),
        ("elastic_net", {"penalty": 0.1}),
        ("pls", {"components": 3}),
    ],
)
def test_a_prediction_is_what_the_markers_add_to_the_covariates(designed, name, given):
    table = animals()
    fold, answer = folds(designed(table, ["sex", "age"]))[0]
    training, held = fold.lines, np.setdiff1d(np.arange(N), fold.lines)
    fixed, y = np.column_stack([np.ones(N), table["sex"] == "M", table["age"]]), table["y"].to_numpy()
    markers = usable(fold.calls, fold.chromosome, Filters())
    x = (markers.centred if "blup" in name else markers.standardised)(2 * HAPLOTYPES).T.astype(float)

    def by_covariates(values):
        return fixed @ np.linalg.lstsq(fixed[training], values[training])[0]

    def solved(log_penalty):
        return joint_fit(fixed[training], x[training], y[training], np.exp(log_penalty))

    rest = (y - by_covariates(y))[training]
    if name in ("gblup", "rrblup", "ridge"):
        by_reml = minimize_scalar(lambda at: solved(at)[1], bounds=(-3, 10)).x
        effects = solved(np.log(0.5 * len(training)) if name == "ridge" else by_reml)[0]
        expected = np.column_stack([fixed, x]) @ effects - by_covariates(y)
    else:
        share = 1 if name == "lasso" else 0.5
        twin = ElasticNet(given.get("penalty"), l1_ratio=share, tol=1e-8, max_iter=10**5)
        twin = PLSRegression(3, scale=False) if name == "pls" else twin
        x -= by_covariates(x)
        expected = rest.std() * twin.fit(x[training], rest / rest.std()).predict(x)

    estimate = fit(fold, name, **given)
    tolerance = 0.05 if name in ("lasso", "elastic_net") else 2e-3  # coordinate descent stops early
    assert estimate.predicted - estimate.fitted.mean() == pytest.approx(expected[held], abs=tolerance)
    assert estimate.model.predict(answer.calls) == pytest.approx(estimate.predicted)
    assert answer.value == pytest.approx((y - fixed @ np.linalg.lstsq(fixed, y)[0] + y.mean())[held])


@pytest.mark.parametrize("selection", ["none", "blanket"])
@pytest.mark.parametrize("name", PREDICTION.algorithms.keys())
def test_neither_the_candidates_values_nor_the_size_of_an_effect_moves_a_prediction(designed, name, selection):
    table = animals().assign(site=FAMILY)
    fold, _ = folds(designed(table, ["sex"]))[0]
    table["y"] += 50 * (table["sex"] == "M") - 30 * FAMILY
    table.loc[np.setdiff1d(np.arange(N), fold.lines), "y"] = np.arange(30)
    other, _ = folds(designed(table, ["sex"]))[0]
    before, after = (fit(one, name, selection=selection).predicted for one in (fold, other))
    assert np.ptp(before) > 0.5
    assert after - after.mean() == pytest.approx(before - before.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("name", "parameter", "bolder"), [("ridge", "penalty", -1), ("lasso", "penalty", -1), ("pls", "components", 1)]
)
def test_small_classes_do_not_make_noise_seem_worth_fitting(designed, name, parameter, bolder):
    """Within a pair, one residual is the other's negative, and tuning must not learn from that."""
    chosen = []
    for seed in range(3):
        noise = np.random.default_rng(seed).normal(size=N)
        table = pd.DataFrame({"line": NAMES, "cage": [f"c{i // 3}" for i in range(N)], "y": noise})
        chosen.append(fit(folds(designed(table, ["cage"]))[0][0], name).chosen[parameter])
    assert bolder * np.median(chosen) < bolder * {"ridge": 1, "lasso": 0.05, "pls": 3}[name]


@pytest.mark.parametrize("n_features", [5, 40])
def test_ridges_errors_are_those_of_leaving_out_each_line(n_features):
    rng = np.random.default_rng(1)
    x, y, classes = rng.normal(size=(20, n_features)), rng.normal(size=20), np.eye(4)[np.arange(20) % 4]

    def error(line, penalty):
        others = np.arange(20) != line
        return y[line] - np.r_[classes[line], x[line]] @ joint_fit(classes[others], x[others], y[others], penalty)[0]

    basis = basis_of(classes)
    remove = adjustment(basis).removed_from
    found = _leave_one_out_errors(remove(x), remove(y) - y.mean(), basis, np.array([0.1, 30]))
    assert found == pytest.approx([sum(error(line, penalty) ** 2 for line in range(20)) for penalty in (0.1, 30)])


def test_the_blanket_leaves_out_a_marker_that_only_follows_a_covariate():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(6, 80))
    covariate = x[0] + 0.5 * rng.normal(size=80)
    y = 3 * covariate + x[1] + 0.5 * rng.normal(size=80)
    assert 0 in markov_blanket(x.astype("f4"), y, 0.01, np.zeros((80, 0)))
    assert markov_blanket(x.astype("f4"), y, 0.01, basis_of(covariate[:, None])).tolist() == [1]


def test_lines_without_a_covariate_or_alone_in_a_class_are_left_out_and_counted(designed):
    table = animals()
    table.loc[:2, "sex"] = ["NA", "", "castrate"]
    _, design, notes = designed(table, ["sex"])
    assert design.lines_and_effects()[0].tolist() == list(range(3, N))
    assert "lines left out for lack of a covariate: 2 ('s0', 's1')" in notes
    assert "lines left out because each is alone in its group or class: 1 ('s2')" in notes


def test_covariates_that_leave_nothing_are_refused(designed):
    with pytest.raises(InputError, match=r"'tag' has 120 classes .*too many for 120 lines"):
        designed(animals().assign(tag=[f"t{i}" for i in range(N)]), ["tag"])
    with pytest.raises(TaskError, match="explain the trait entirely"):
        adjusted(3.0 * FAMILY, basis_of(np.eye(FAMILIES)[FAMILY]))
