import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from imputesweep import InputError, summarize
from imputesweep.experiments.statistics.summary import by_parameter, by_setting, failures
from imputesweep.storage.tables.spreadsheet import to_csv
from made_up_results import made_up

SETTINGS = [
    {"algorithm": "hmm", "ne": 1000.0, "err": 0.1},
    {"algorithm": "hmm", "ne": 1000.0, "err": 0.2},
    {"algorithm": "hmm", "ne": 10.0, "err": 0.1},
    {"algorithm": "hmm", "ne": "auto", "err": 0.1},
    {"algorithm": "mean"},
]
DIMENSIONS = ("scenario", "setting", "replicate")


@pytest.fixture
def results():
    rng = np.random.default_rng(1)
    error = 0.3 + 0.05 * rng.standard_normal((2, 1, 8)) + 0.01 * rng.standard_normal((2, 5, 8))
    return xr.Dataset(
        {
            "error": (DIMENSIONS, error, {"units": "fraction"}),
            "status": (DIMENSIONS, np.ones(error.shape, np.int8)),
            "message": (DIMENSIONS, np.full(error.shape, "", object)),
            "log": (DIMENSIONS, np.full(error.shape, "logs/a.log", object)),
        },
        coords={
            "scenario": ["large", "small"],
            "scenario_parameters": ("scenario", [json.dumps({"panel_size": n}) for n in (100, 25)]),
            "panel_size": ("scenario", [100, 25]),
            "setting": list("abcde"),
            "setting_parameters": ("setting", list(map(json.dumps, SETTINGS))),
            "algorithm": ("setting", [setting["algorithm"] for setting in SETTINGS]),
            "ne": ("setting", [1000, 1000, 10, np.nan, np.nan]),
            "err": ("setting", [0.1, 0.2, 0.1, 0.1, np.nan]),
            "replicate": range(8),
        },
        attrs={"objective": "error"},
    )


def test_intervals_are_scipys_over_replicates_and_not_over_pooled_tasks(results):
    summary = summarize(results, by=["ne", "panel_size"])
    assert {name: values.values.tolist() for name, values in summary.coords.items()} == {
        "ne": [10, 1000],
        "panel_size": [25, 100],
    }
    cell, replicates = summary.sel(ne=1000, panel_size=25), results["error"].values[1, :2].mean(axis=0)
    assert float(cell["error"]) == pytest.approx(replicates.mean())
    interval = stats.ttest_1samp(replicates, 0).confidence_interval()
    assert (float(cell["error_low"]), float(cell["error_high"])) == pytest.approx(interval)
    assert cell["replicates"] == 8


def test_only_finished_tasks_count_and_rows_weigh_alike(results):
    results["status"][0, 0, 2:] = [0, 0, 0, 2, 2, 3]
    error = results["error"].values
    cell = summarize(results, by=["ne", "panel_size"]).sel(ne=1000, panel_size=100)
    assert float(cell["error"]) == pytest.approx((error[0, 0, :2].mean() + error[0, 1].mean()) / 2)
    assert cell["failures"] == 2


def test_selections_and_single_replicates(results):
    one = summarize(results.sel(scenario="small", replicate=0), by=["panel_size", "setting"])
    np.testing.assert_allclose(one["error"][0], results["error"][1, :, 0])
    assert one["error_low"].isnull().all()


def test_an_unknown_parameter_gets_a_suggestion(results):
    with pytest.raises(InputError, match="did you mean 'panel_size'"):
        summarize(results, by="panelsize")


def test_one_algorithms_parameter_is_never_pooled_with_anothers(results):
    results = results.assign_coords(algorithm=("setting", ["hmm", "beagle", "hmm", "hmm", "mean"]))
    summary = summarize(results, by=["ne", "panel_size"])["error"].sel(panel_size=100)
    assert summary.dims == ("algorithm", "ne")
    means = results["error"][0].mean("replicate").values
    assert summary["algorithm"].values.tolist() == ["hmm", "beagle"]
    np.testing.assert_allclose(summary, [[means[2], means[0]], [np.nan, means[1]]])
    assert summarize(results, by="panel_size")["error"].dims == ("panel_size",)


def test_a_setting_with_failures_never_heads_the_table():
    results = made_up([[0.3, 0.4], [0.0, 0.0], [0.2, 0.3]], status=[[1, 1], [2, 1], [1, 1]])
    assert by_setting(results)["setting"].tolist() == ["hmm ne=3", "hmm ne=1", "hmm ne=2"]


def test_parameter_rows_include_auto(results):
    table = by_parameter(results).query("scenario == 'small' and parameter == 'ne'")
    assert table["value"].tolist() == [10, 1000, "auto"]
    assert table["error"].iloc[2] == pytest.approx(results["error"][1, 3].mean())


def test_failures_that_differ_in_numbers_alone_are_one_cause(results):
    results["status"][0, 1, :3] = 2
    results["message"][0, 1, :3] = ["no room", "left 3 markers out", "left 17 markers out"]
    assert [(f.count, f.message, f.setting) for f in failures(results)] == [
        (2, "left 3 markers out", "b"),
        (1, "no room", "b"),
    ]


def test_names_stay_text_in_a_spreadsheet_and_numbers_stay_numbers():
    assert to_csv(pd.DataFrame({"name": ["=1+1", "a,b"], "r": [-0.5, np.nan]})) == 'name,r\n\'=1+1,-0.5\n"a,b",\n'
