"""Fixed terms, plot covariates, rows and columns, and the first stages that go beyond plain BLUEs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import imputesweep
from field_trials import LME4_TERMS, MAIZE_MODELS, OATS_MODELS, REFERENCES, linked_maize, oats, small_scan
from imputesweep import InputError
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.mixed_models.first_stage import line_means, single_stage
from imputesweep.experiments.mixed_models.random_lines import RIDGE
from imputesweep.experiments.mixed_models.second_stage import genetic_variances
from imputesweep.experiments.mixed_models.terms import model_of
from imputesweep.experiments.studies.association.scan import MixedModel, scan_trial
from imputesweep.storage.metadata.phenotypes import PhenotypeFile, read_phenotypes
from imputesweep.storage.metadata.trials import Term, Trial

LME4_NAMES = {**LME4_TERMS, "line": "polygenic", "polygenic": "polygenic", "genetic residual": "line"}


def complete_blocks(n_lines=12, n_blocks=4):
    rng = np.random.default_rng(0)
    line, block = np.indices((n_lines, n_blocks)).reshape(2, -1)
    value = rng.normal(size=n_lines)[line] + rng.normal(size=n_blocks)[block] + rng.normal(size=len(line))
    return Trial(value, line, np.zeros_like(line), np.zeros_like(line), block)


def field():
    trial = complete_blocks()
    rng = np.random.default_rng(1)
    plots = pd.DataFrame({"line": trial.line, "block": trial.block, "value": trial.value})
    return plots.assign(
        line=[f"L{line}" for line in trial.line],
        row=rng.integers(5, size=48),
        col=rng.integers(6, size=48),
        stand=rng.normal(size=48).round(4),
        sprayed=rng.choice(["yes", "no"], 48),
        height=trial.line + 0.5,
    )


def blues_of(plots, folder, **options):
    plots.to_csv(folder / "plots.csv", index=False)
    return imputesweep.blues(folder / "plots.csv", "value", **options).table.set_index("line")


@pytest.mark.parametrize("name", [*OATS_MODELS, *MAIZE_MODELS])
def test_further_terms_give_lme4s_blues(data, tmp_path, name):
    plots = oats(data) if name in OATS_MODELS else linked_maize(data)
    found = blues_of(plots, tmp_path, **(OATS_MODELS | MAIZE_MODELS)[name].options)
    expected = pd.read_csv(REFERENCES / f"lme4_{name}.csv", index_col="name").loc[found.index]
    assert found["blue"].to_numpy() == pytest.approx(expected["value"].to_numpy(), abs=1e-5)
    assert found["standard_error"].to_numpy() == pytest.approx(expected["standard_error"].to_numpy(), abs=1e-5)


def test_models_with_kinship_are_lme4s(data, tmp_path):
    observed, names, related = small_scan(data, tmp_path / "plots.csv")
    expected = pd.read_csv(REFERENCES / "lme4_kinship.csv", index_col=["part", "name"])
    refined = line_means(observed.trial, "refined_kinship", (observed.lines, related))
    single = single_stage(observed.trial, (observed.lines, related), np.ones((len(names), 1))).means
    for part, means in ("refined", refined), ("single", single):
        found = {LME4_NAMES[name]: variance for name, variance in means.components.items()}
        assert found == pytest.approx(expected["value"][part].to_dict(), rel=1e-4, abs=1e-5)
    assert refined.value == pytest.approx(expected["value"]["blue"][names].to_numpy(), abs=1e-4)
    errors = expected["standard_error"]["blue"][names].to_numpy()
    assert np.sqrt(np.diag(refined.covariance)) == pytest.approx(errors, rel=1e-4)

    # lme4 estimates every variance anew for each marker, and the scan only the polygenic and the residual one.
    markers = expected.loc["marker"]
    t = (markers["value"] / markers["standard_error"]).to_numpy()
    for model in MixedModel(first_stage="single_stage"), MixedModel(weights="held"):
        scan = scan_trial(observed, model)
        own = np.searchsorted(scan.markers.rows, markers.index.astype(int))
        assert (scan.effect / scan.standard_error)[own] == pytest.approx(t, abs=0.025)


def test_a_single_stage_finds_the_second_stages_variances_in_complete_blocks():
    """There the lines' means and the plots about them are independent, and the second have all of the error."""
    rng = np.random.default_rng(2)
    markers = rng.normal(size=(60, 15)) / 15**0.5
    trial = complete_blocks(62, 3)
    trial = replace(trial, value=trial.value + np.r_[50, -50, markers @ rng.normal(size=15)][trial.line])
    lines, related = np.arange(2, 62), markers @ markers.T  # the first two are checks without genotypes
    fixed = np.column_stack([np.ones(60), rng.normal(size=60)])
    found = single_stage(trial, (lines, related), fixed).means.components
    means = line_means(trial)
    expected = genetic_variances(related + RIDGE * np.eye(60), means.of(lines), fixed, means.errors(lines, "full"))
    assert expected.min() > 0.1
    assert [found["polygenic"], found["genetic residual"]] == pytest.approx(expected, rel=1e-3)
    assert found["residual"] == pytest.approx(means.components["residual"], rel=1e-3)


def test_deregressed_blups_of_complete_blocks_are_the_means_with_their_errors():
    trial = complete_blocks()
    found = line_means(trial, "deregressed")
    assert found.value == pytest.approx(trial.value.reshape(12, 4).mean(axis=1))
    assert 1 / found.weight == pytest.approx(found.components["residual"] / 4)


def test_deregression_undoes_each_lines_own_shrinkage():
    trial = complete_blocks(200)
    trial = replace(trial, block=np.zeros_like(trial.block)).plots(trial.block <= trial.line % 4)
    n_plots = np.bincount(trial.line)
    found = line_means(trial, "deregressed")
    assert found.value == pytest.approx(np.bincount(trial.line, trial.value) / n_plots, abs=0.01)
    assert found.weight == pytest.approx(n_plots / found.components["residual"], rel=0.01)
    alike = replace(trial, value=trial.value - (np.bincount(trial.line, trial.value) / n_plots)[trial.line])
    with pytest.raises(TaskError, match="no variance"):
        line_means(alike, "deregressed")


def test_with_every_term_fixed_blues_are_least_squares(tmp_path):
    plots = field()
    options = {"row": "row", "col": "col", "fixed": ["block", "row", "col"], "plot_covariates": ["stand", "sprayed"]}
    found = blues_of(plots, tmp_path, **options)
    lines = pd.get_dummies(plots["line"], dtype=float)
    others = pd.get_dummies(plots[["block", "row", "col", "sprayed"]].astype(str), dtype=float).join(plots["stand"])
    effects = np.linalg.lstsq(np.hstack([lines, others - others.mean()]), plots["value"])[0]
    assert found["blue"][lines.columns].to_numpy() == pytest.approx(effects[:12])
    assert blues_of(plots[::-1], tmp_path, **options).equals(found)


def test_rows_and_columns_are_fitted_only_if_named_and_plots_without_a_covariate_are_counted(tmp_path):
    plots = field().drop(columns="height")
    plots.loc[3, ["stand", "row"]] = np.nan
    plots.to_csv(path := tmp_path / "plots.csv", index=False)
    read = read_phenotypes(PhenotypeFile(phenotypes=path), "value")
    assert not read.trial.terms
    assert "'row', 'col' are not fitted" in "".join(read.notes)
    read = read_phenotypes(PhenotypeFile(phenotypes=path, plot_covariates="stand"), "value")
    assert len(read.trial.value) == 47
    assert "plots left out for lack of a plot covariate: 1 (the first on line 5)" in read.notes
    read = read_phenotypes(PhenotypeFile(phenotypes=path, row_column="row"), "value")
    assert "a gap under 'row' counts as one more row of its environment: 1 plot" in read.notes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"fixed": "environment"}, "plots.csv: environments are to be fixed, but no column"),
        (None, {"fixed": "blok"}, "fixed.*'block'"),
        (None, {"plot_covariates": "value"}, "plots.csv: the column 'value' is the trait"),
        (None, {"plot_covariates": "height"}, "plots.csv: the fixed effects of 'height' cannot all be told from the"),
        (None, {"first_stage": "refined_kinship"}, "--genotypes go together"),
        (None, {"first_stage": "blup"}, "unknown first stage"),
        (None, {"first_stage": "deregressed", "refined": True}, "cannot go with deregressed"),
        (lambda plots: plots.assign(stand=3), {"plot_covariates": "stand"}, "'stand' needs at least two different"),
        (lambda plots: plots.assign(stand=["few", *range(47)]), {"plot_covariates": "stand"}, "line 2: 'few' under"),
        (lambda plots: plots[::4], {"row": "row"}, "plots.csv: no line has two records, so 'row' cannot"),
        (lambda plots: plots.assign(block=plots.index // 44), {"fixed": "block"}, "lines, such as 'L11', share none"),
        (lambda plots: plots.iloc[[0, 1, 4]], {"plot_covariates": "stand", "block": ""}, "fit every plot exactly"),
    ],
)
def test_terms_that_cannot_be_fitted_are_refused(tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        blues_of(change(field()) if change else field(), tmp_path, **options)


def test_too_many_fixed_effects_are_refused():
    trial = complete_blocks(4, 3001)
    with pytest.raises(InputError, match="3,001 fixed effects; the limit is 3,000"):
        model_of(trial.with_fixed("block"))


def test_rows_that_are_the_blocks_are_left_out():
    trial = complete_blocks()
    assert list(model_of(trial.with_term(Term("row", "random"), 9 - trial.block)).random) == ["block"]
