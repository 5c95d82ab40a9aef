from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar, nnls
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import ElasticNet, Ridge

from campaigns import mosaics, population
from imputesweep import InputError
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.mixed_models.kinship import WINDOW, Filters, kinship, ld_weights, marker_scales, usable
from imputesweep.experiments.statistics.shifts import shift_names, without_shifts
from imputesweep.experiments.studies.prediction import blup, working_sets
from imputesweep.experiments.studies.prediction.blanket import markov_blanket
from imputesweep.experiments.studies.prediction.folds import Answer, LinearModel, Prediction
from imputesweep.experiments.studies.prediction.masks import FoldsMask, design_folds, hide_folds
from imputesweep.experiments.studies.prediction.study import PREDICTION
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.metadata.phenotypes import PhenotypeFile
from imputesweep.storage.truths.importing import import_truth

N = 120
GENOTYPES = [mosaics(seed, N, 90, missing=0.01) for seed in (1, 2)]
CALLS = allele_counts(np.concatenate(GENOTYPES))
CHROMOSOME = np.repeat([0, 1], 90)
# Predictive ability without and with the blanket. Where one changes, raise that model's revision.
GOLDEN = {
    "gblup": (0.661, 0.657),
    "rrblup": (0.661, 0.614),
    "ridge": (0.647, 0.613),
    "lasso": (0.622, 0.611),
    "elastic_net": (0.615, 0.627),
    "pls": (0.614, 0.615),
}


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    """With one value a line, and with plots."""
    folder, rng = tmp_path_factory.mktemp("herd"), np.random.default_rng(1)
    genetic = rng.normal(size=12) @ CALLS[::15].clip(0)
    plots = pd.DataFrame({"line": [f"s{i}" for i in range(N)] * 3, "env": np.repeat(list("abc"), N)})
    plots["y"] = np.tile(genetic, 3) + np.repeat([0, 5, 9], N) + 0.7 * genetic.std() * rng.normal(size=3 * N)
    plots[:N].to_csv(folder / "lines.csv", index=False)
    plots.sample(frac=0.8, random_state=1).to_csv(folder / "plots.csv", index=False)
    made = population(folder / "herd.zarr", *GENOTYPES)
    return {
        name: replace(made, phenotypes=PhenotypeFile(phenotypes=folder / f"{name}.csv")) for name in ("lines", "plots")
    }


def folds(people, replicate=0, trait="y", **mask):
    return list(hide_folds(people, Seeds(1, replicate), design_folds(people, FoldsMask(trait=trait, **mask))[0]))


def fit(fold, name, **given):
    algorithm = PREDICTION.algorithms[name]
    parameters, rng = algorithm.parameters(**given), np.random.default_rng(0)
    if fold.gaps:
        imputer = algorithm.preparation(parameters)
        fold = imputer.run(fold, rng).into(fold)
    return algorithm.run(fold, rng, parameters)


def scores(parts, name, **given):
    return PREDICTION.finish(sum(PREDICTION.score(answer, fit(fold, name, **given)).totals for fold, answer in parts))


def test_gblup_reaches_the_talks_ability_on_rice(data, tmp_path):
    truth = import_truth(Source(path=data / "rice_44k" / "rice44k_imputed.vcf.gz"), tmp_path / "rice.zarr").truth
    rice = Population(
        truth, tuple(truth.chromosomes), phenotypes=PhenotypeFile(phenotypes=data / "rice_44k" / "pheno.csv.gz")
    )
    assert 0.57 < scores(folds(rice, trait="Seed number per panicle"), "gblup")["predictive_ability"] < 0.61


@pytest.mark.parametrize("selection", ["none", "blanket"])
@pytest.mark.parametrize("name", PREDICTION.algorithms.keys())
def test_every_model_predicts_a_trait_and_not_a_shuffled_one(herd, name, selection):
    found = scores(folds(herd["lines"], folds=2), name, selection=selection)["predictive_ability"]
    assert found == pytest.approx(GOLDEN[name][selection == "blanket"], abs=0.005)
    shuffled = scores(folds(herd["lines"], folds=2, shuffle=True), name, selection=selection)
    assert abs(shuffled["predictive_ability"]) < 2.5 / N**0.5


@pytest.mark.parametrize("first_stage", ["blue", "refined", "blup", "gblup"])
def test_the_candidates_plots_have_no_say_in_their_prediction(herd, first_stage):
    design = design_folds(herd["plots"], FoldsMask(trait="y", folds=3))[0]
    fold, answer = next(hide_folds(herd["plots"], Seeds(1, 0), design))
    plots = np.frombuffer(design.plots).reshape(5, -1).copy()
    held = ~np.isin(plots[1], fold.lines)
    plots[0, held] = np.random.default_rng(0).normal(50, 20, held.sum())
    other, changed = next(hide_folds(herd["plots"], Seeds(1, 0), replace(design, plots=plots.tobytes())))
    assert not np.allclose(answer.value, changed.value)
    before, after = (fit(one, "gblup", first_stage=first_stage).predicted for one in (fold, other))
    assert np.array_equal(before, after)
    assert np.corrcoef(before, answer.value)[0, 1] > 0.5


def test_a_tuned_model_is_the_same_whatever_the_chip_and_the_tasks_own_stream(herd):
    lasso = PREDICTION.algorithms["lasso"]
    true, chip = (folds(herd["lines"], folds=2, every=every)[0][0] for every in (1, 5))
    fits = [
        lasso.run(fold, np.random.default_rng(seed), lasso.parameters()).fitted
        for seed, fold in enumerate([true, true, chip, chip])
    ]
    assert not np.ptp(fits, axis=0).any()


def test_gblup_and_rrblup_equal_the_marker_model_solved_outright(herd):
    fold, _ = folds(herd["lines"])[0]
    markers, y = usable(fold.calls, fold.chromosome, Filters()), fold.trial.value
    z = markers.centred(fold.calls).T.astype(float)
    w = np.column_stack([np.ones(len(y)), z])

    def solved(log_penalty):
        equations = w.T @ w + np.diag([0, *[np.exp(log_penalty)] * z.shape[1]])
        effects = np.linalg.solve(equations, w.T @ y)
        logdet = np.linalg.slogdet(equations)[1] - z.shape[1] * log_penalty
        return logdet + (len(y) - 1) * np.log(y @ (y - w @ effects)), effects

    effects = solved(minimize_scalar(lambda x: solved(x)[0], bounds=(-3, 10)).x)[1]
    for name in ("gblup", "rrblup"):
        assert fit(fold, name).predicted == pytest.approx(
            effects[0] + effects[1:] @ markers.centred(fold.candidates), abs=1e-3
        )


def test_selected_markers_add_their_own_variance_to_the_kinship(herd, monkeypatch):
    fold, _ = folds(herd["lines"])[0]
    monkeypatch.setattr(blup, "BOOSTS", np.array([100]))  # so large that they act as fixed effects
    only = fit(fold, "gblup", selection="blanket", kinship_from="selected").model.markers
    estimate = fit(fold, "gblup", selection="blanket")
    assert len(only) < 30 < len(estimate.model.markers)
    residual = fold.trial.value - estimate.fitted
    assert np.abs(only.standardised(fold.calls) @ residual).max() < 0.5
    assert np.abs(only.standardised(fold.calls) @ (fold.trial.value - fit(fold, "gblup").fitted)).max() > 10


@pytest.mark.parametrize(
    ("name", "given", "twin"),
    [
        ("ridge", {"penalty": 0.5}, Ridge(0.5 * 108)),
        ("lasso", {"penalty": 0.05}, ElasticNet(0.05, l1_ratio=1, tol=1e-8, max_iter=10**5)),
        ("elastic_net", {"penalty": 0.1}, ElasticNet(0.1, tol=1e-8, max_iter=10**5)),
        ("pls", {"components": 3}, PLSRegression(3, scale=False)),
    ],
)
def test_the_fast_paths_fit_what_scikit_learn_fits_on_all_markers(herd, name, given, twin):
    fold, _ = folds(herd["lines"])[0]
    markers, y = usable(fold.calls, fold.chromosome, Filters()), fold.trial.value
    twin.fit(markers.standardised(fold.calls).T.astype(float), y / y.std())
    expected = twin.predict(markers.standardised(fold.candidates).T.astype(float))
    assert fit(fold, name, **given).predicted / y.std() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("penalty", ["auto", 0.01])
@pytest.mark.parametrize("limits", [{"MOST_PASSES": 1, "TOLERANCE": 1e-12}, {"MOST_ROUNDS": 0}])
def test_a_lasso_that_does_not_converge_fails_its_task(herd, monkeypatch, limits, penalty):
    fold, _ = folds(herd["lines"])[0]
    for name, value in limits.items():
        monkeypatch.setattr(working_sets, name, value)
    with pytest.raises(TaskError, match="did not converge at penalty"):
        fit(fold, "lasso", penalty=penalty)


@pytest.mark.parametrize("seed", range(3))
def test_the_blanket_is_that_of_plain_regressions(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(25, 60))
    x[0] = (x[1] + x[2] + 0.5 * x[0]) / 1.5  # enters first, and is redundant once its parents are in
    y = 2 * (x[1] + x[2]) + x[3] + rng.normal(size=60)

    def p(marker, others):
        given = np.column_stack([np.ones(60), *x[others]])
        a, b = (v - given @ np.linalg.lstsq(given, v)[0] for v in (x[marker], y))
        r, freedom = np.corrcoef(a, b)[0, 1], 58 - len(others)
        return stats.f.sf(freedom * r**2 / (1 - r**2), 1, freedom), marker

    chosen = []
    while (best := min(p(m, chosen) for m in range(25) if m not in chosen))[0] < 0.05:
        chosen.append(best[1])
    while (worst := max(p(m, [o for o in chosen if o != m]) for m in chosen))[0] > 0.05:
        chosen.remove(worst[1])
    assert markov_blanket(x.astype("f4"), y, 0.05, np.zeros((60, 0))).tolist() == sorted(chosen)


def test_filters_and_kinships_are_their_definitions():
    calls, chromosome = np.tile(CALLS, (3, 1)), np.repeat([0, 1], 270)
    x = np.where(calls < 0, np.nan, calls)
    p = np.nanmean(x, axis=1) / 2
    z, kept = np.nan_to_num(x - 2 * p[:, None]), []
    passing = np.flatnonzero((np.minimum(p, 1 - p) >= 0.1) & (np.isnan(x).mean(axis=1) <= 0.02))
    r = np.corrcoef(z[passing]) * (chromosome[passing, None] == chromosome[passing])
    for i in range(len(passing)):
        kept += [i] * all(abs(r[i, j]) <= 0.8 for j in kept if i - j <= WINDOW)
    markers = usable(calls, chromosome, Filters(maf=0.1, max_missing=0.02, max_correlation=0.8))
    assert markers.rows.tolist() == passing[kept].tolist() != passing.tolist()
    z, p = z[markers.rows], p[markers.rows]
    for kind, expected in [("habier", z.T @ z), ("astle_balding", z.T / (2 * p * (1 - p)) @ z)]:
        found = kinship(markers, calls, marker_scales(markers, calls, kind))
        assert found == pytest.approx(expected / np.diag(expected).mean(), abs=1e-5)


def test_ld_weights_minimise_their_objective():
    markers = usable(CALLS, CHROMOSOME, Filters())
    apart = np.abs(np.arange(len(markers))[:, None] - np.arange(len(markers)))
    tagging = np.corrcoef(markers.centred(CALLS)) ** 2 * (1 - apart / (WINDOW + 1)).clip(0)
    tagging *= (markers.chromosome[:, None] == markers.chromosome) & (tagging > 0.01)
    root = np.linalg.cholesky(tagging)
    best, found = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0], ld_weights(markers, CALLS)
    assert found @ tagging @ found / 2 - found.sum() == pytest.approx(best @ tagging @ best / 2 - best.sum(), rel=1e-3)


def test_scores_of_a_case_on_paper():
    calls = np.array([[0, 1, 2, 1]], np.int8)
    model = LinearModel(5.0, usable(calls, np.zeros(1, int), Filters()), np.array([1.0]))  # on the truth: 4, 5, 6, 5
    answer = Answer(
        np.array([3.0, 5, 7, 5]), np.array([1.0, 2, 3]), calls, typed=7, fold=0, folds=2, lines=np.arange(4)
    )
    estimate = Prediction(model, np.array([5.0, 7, 6, 6]), np.array([1.0, 3, 2]), {})
    found = PREDICTION.finish(2 * PREDICTION.score(answer, estimate).totals)
    assert {name: found[name] for name in without_shifts(found)} == pytest.approx(
        {"predictive_ability": 0.5, "ability_lost": 0.5, "top_overlap": 0, "training_fit": 0.5, "bias": 1, "slope": 1}
        | {"markers_used": 1, "markers_typed": 7}
    )


@pytest.mark.parametrize("k", [2, 3, 4])
def test_the_shifts_have_twice_the_variance_of_a_mean_of_the_folds(herd, k):
    tallies = [PREDICTION.score(answer, fit(fold, "gblup")).totals for fold, answer in folds(herd["lines"], folds=k)]
    by_fold = [PREDICTION.finish(totals)["predictive_ability"] for totals in tallies]
    shifts = [PREDICTION.finish(sum(tallies))[name] for name in shift_names("predictive_ability")]
    assert np.nanmean(np.square(shifts)) == pytest.approx(2 * stats.sem(by_fold) ** 2)


def test_a_fold_with_bold_predictions_counts_no_more_than_another():
    calls, value = np.array([[0, 1, 2]], np.int8), np.array([1.0, 2, 3])
    model = LinearModel(0.0, usable(calls, np.zeros(1, int), Filters()), np.ones(1))
    tallies = [
        PREDICTION.score(
            Answer(value, value, calls, 1, 0, 3, np.arange(len(value))), Prediction(model, k * value, value, {})
        )
        for k in (1, -100, 0)
    ]
    assert PREDICTION.finish(sum(tally.totals for tally in tallies))["predictive_ability"] == pytest.approx(0)


def test_a_chip_hides_the_candidates_markers_and_an_imputer_wins_some_back(herd):
    parts = folds(herd["lines"], folds=3, every=4, rate=0.1)
    for fold, answer in parts:
        for seen in fold.gaps.chromosomes:
            assert (seen.calls[~seen.typed] < 0).all()
            assert np.array_equal(allele_counts(seen.panel).shape, (90, 80))
        panel = np.concatenate([allele_counts(seen.panel) for seen in fold.gaps.chromosomes])
        assert np.array_equal(panel, fold.calls)
        assert 0.05 < np.mean(fold.candidates[:90:4] != answer.calls[:90:4]) < 0.15
    true, mean, hmm = (
        scores(folds(herd["lines"], folds=3), "gblup"),
        *(scores(parts, "gblup", imputer=name) for name in ("mean", "hmm")),
    )
    assert (true["ability_lost"], true["top_overlap"], mean["markers_typed"]) == (0, 1, 46)
    assert mean["predictive_ability"] + mean["ability_lost"] == pytest.approx(true["predictive_ability"])
    assert hmm["ability_lost"] < mean["ability_lost"]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ({"folds": 50}, "needs 3 lines in each fold"),
        ({"panel_size": 115}, "more than the 108 lines"),
        ({"trait": "x"}, "no column 'x'"),
    ],
)
def test_a_scenario_that_cannot_work_is_refused(herd, mask, message):
    with pytest.raises(InputError, match=message):
        folds(herd["lines"], **mask)
