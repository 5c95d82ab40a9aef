"""Whole prediction campaigns, on traits whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import imputesweep
from campaigns import mosaics, write_campaign, write_vcf
from imputesweep.experiments.report.sentences import details
from imputesweep.experiments.report.standings import standings
from imputesweep.experiments.studies.chip_loss import loss_by_chip
from imputesweep.experiments.studies.prediction.presentation import PRESENTATION
from imputesweep.orchestrator.cli import app
from made_up_results import raced
from plans import plan_of

LINES = 90
GENOTYPES = [mosaics(seed, LINES) for seed in (1, 2)]
GBLUP = '[[settings]]\nalgorithm = "gblup"\n'


def campaign(folder, traits, scenario="", settings=GBLUP, replicates=3, genotypes=GENOTYPES):
    folder.mkdir(exist_ok=True)
    write_vcf(folder / "herd.vcf", *genotypes)
    table = pd.DataFrame(traits, [f"s{i}" for i in range(LINES)]).add_prefix("t")
    table.to_csv(folder / "traits.csv", index_label="line")
    block = f'[[scenarios]]\nmask = "folds"\nfolds = 4\ntrait = {json.dumps(table.columns.tolist())}\n{scenario}\n'
    top = f'study = "prediction"\nreplicates = {replicates}'
    return write_campaign(folder, f'phenotypes = "traits.csv"\n{block}{settings}', top)


def heritable():
    rng = np.random.default_rng(1)
    genetic = rng.normal(size=12) @ np.concatenate(GENOTYPES)[::10].sum(axis=2)
    return (genetic + 0.3 * genetic.std() * rng.normal(size=LINES))[:, None]


@pytest.mark.needs("time")
def test_few_intervals_of_noise_traits_exclude_zero(tmp_path):
    noise = np.random.default_rng(0).normal(size=(LINES, 200))
    summary = imputesweep.summarize(imputesweep.run(campaign(tmp_path, noise), workers=1))
    low, high = summary["predictive_ability_low"], summary["predictive_ability_high"]
    assert ((low <= 0) & (high >= 0)).mean() >= 0.92
    assert (high - low).mean() / 2 < 3.5 * summary["predictive_ability"].std()  # and not by being boundless


@pytest.mark.needs("time")
def test_a_real_difference_is_found_and_the_chips_own_markers_are_a_baseline(tmp_path):
    settings = f'{GBLUP}imputer = "mean"\nmaf = [0.01, 0.47]\n'
    path = campaign(tmp_path / "dense", heritable(), "every = [1, 6]", settings, replicates=5)
    results = imputesweep.run(path, workers=1)
    assert results["imputer"].values.tolist() == ["mean", "mean", "none", "none"]
    dense, chip = standings(results, PRESENTATION)
    assert dense.table.at["gblup imputer=mean maf=0.47", "verdict"] == "worse"
    assert dense.table["error_low"].iloc[0] > 0.4
    assert chip.answer["baseline"] == "gblup imputer=none"
    assert ["chip's markers alone" in " ".join(details(one)) for one in (dense, chip)] == [False, True]

    # Without a chip those baselines only repeat their models, so that scenario shows neither them nor a tie with them.
    assert dense.table.index.tolist() == ["gblup imputer=mean", "gblup imputer=mean maf=0.47"]
    assert len(chip.table) == 4 and "none" not in " ".join(details(dense))
    printed = CliRunner().invoke(app, ["summary", str(path)], catch_exceptions=False).stdout.split("\n\n")
    by_setting, with_chip, by_parameter, parameters_with_chip, *_ = printed
    assert "none" not in by_setting and "imputer" not in by_parameter and "gblup maf" in by_parameter
    assert "none" in with_chip and "none" in parameters_with_chip

    # The same as a population that has no other markers, and its loss is from the model that has all.
    alone = results.sel(setting="gblup imputer=none")
    sparse = campaign(tmp_path / "sparse", heritable(), replicates=5, genotypes=[own[::6] for own in GENOTYPES])
    expected = imputesweep.run(sparse, workers=1)["predictive_ability"].values[0, 0]
    with_all, on_chip = alone["predictive_ability"].values
    assert on_chip == pytest.approx(expected, abs=1e-4)
    assert alone["ability_lost"].values[1] == pytest.approx(with_all - on_chip, abs=1e-4)


@pytest.mark.parametrize(
    ("scenario", "imputer", "labels"),
    [
        ("rate = 0.1", '"hmm"', ["gblup"]),
        ("chip_size = 20", '"hmm"', ["gblup", "gblup imputer=none"]),
        ("every = 5", '["None", "hmm"]', ["gblup imputer=none", "gblup"]),
    ],
)
def test_the_baseline_is_added_once_and_only_with_a_chip(tmp_path, scenario, imputer, labels):
    plan = plan_of(campaign(tmp_path, heritable(), scenario, f"{GBLUP}imputer = {imputer}\n"))
    assert [entry.label for entry in plan.layout.settings] == labels


def test_the_slope_of_predictions_that_hardly_vary_is_left_out():
    (slope,) = (column for column in PRESENTATION.columns if column.score == "slope")
    assert [slope.write(value) for value in (0.98, -2.1, -42_615, np.nan)] == ["0.980", "-2.100", "", ""]


def test_after_a_race_the_chips_figure_has_the_numbers_of_the_tables():
    errors = 0.5 + np.random.default_rng(0).normal(0, 0.05, (2, 2, 30)) - np.array([[0], [0.3]])
    settings = [{"algorithm": "mean", "imputer": name} for name in ("hmm", "knn")]
    results = raced(errors, settings)
    results["markers_typed"] = xr.ones_like(results["cpu_seconds"]) * xr.DataArray([20, 40], dims="scenario")
    everyone = [replace(one, values={"every": every}) for one, every in zip(standings(results), (6, 3), strict=True)]
    (chart,) = loss_by_chip(results, everyone)
    drawn = {line.get_label(): line.get_ydata().tolist() for line in chart.figure.axes[0].lines}
    quoted = 100 * imputesweep.compare(results)["error"].values
    assert drawn == {"hmm": quoted[:, 0].tolist(), "knn": quoted[:, 1].tolist()}
