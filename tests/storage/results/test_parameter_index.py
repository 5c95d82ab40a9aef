"""What an xarray user types first, on results and on their sums."""

import pickle
import warnings

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import imputesweep
from campaigns import write_campaign
from imputesweep.storage.results import reading
from imputesweep.storage.results.parameter_index import indexed
from made_up_results import made_up

SETTINGS = [
    {"algorithm": "hmm", "ne": 1000},
    {"algorithm": "major"},
    {"algorithm": "hmm"},
    {"algorithm": "beagle", "ne": 1000},
    {"algorithm": "hmm", "ne": 10, "err": 0.01},
    {"algorithm": "hmm", "ne": 1000, "err": 0.01},
]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def results():
    """The error of scenario s and setting k is s + k / 10, so a value tells where it came from."""
    errors = np.arange(2)[:, None, None] + np.arange(6)[:, None] / 10 + np.zeros(3)
    return indexed(made_up(errors, SETTINGS, scenario={"rate": 0.1}))


def places(selection):
    return np.ravel(10 * (selection["genotype_error"].isel(replicate=0).sel(population="p0"))).round().tolist()


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"algorithm": "hmm", "ne": 1000}, [0, 5]),
        ({"algorithm": ["hmm", "beagle"]}, [0, 2, 4, 5, 3]),
        ({"ne": "auto"}, [2]),
        ({"ne": None}, [1]),
        ({"ne": ["auto", 10]}, [2, 4]),
        ({"ne": slice(10, 1000), "err": "auto"}, [0]),
        ({"ne": slice(None, 100)}, [4]),
        ({"ne": slice(2000, None)}, []),
        ({"ne": np.array([1000.0]), "err": 0.01, "rate": 0.1, "mask": "random"}, [5]),
        ({"algorithm": "beagle", "ne": 12, "method": "nearest"}, [3]),
        ({"setting": ["major", "hmm"], "mask": ["random"]}, [1, 2]),
    ],
)
def test_sel_takes_any_mix_of_parameters(results, asked, expected):
    assert places(results.sel(**asked)) == expected


def test_single_values_that_name_one_setting_drop_its_dimension(results):
    assert "setting" not in results.sel(algorithm="beagle", ne=1000).dims
    assert results.sel(algorithm=["beagle"], ne=1000).sizes["setting"] == 1


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"ne": 5}, "no setting has ne=5; choose from 1000, 10, auto"),
        ({"algorithm": ["hmm", "beagel"]}, "did you mean 'beagle'"),
        ({"algorithm": "major", "ne": 10}, "no setting has algorithm='major', ne=10"),
        ({"ne": 500, "method": "nearest", "tolerance": 100}, "no setting has ne=500"),
    ],
)
def test_a_value_that_no_setting_has_is_named(results, asked, message):
    with pytest.raises(KeyError, match=message):
        results.sel(**asked)


@pytest.mark.parametrize(
    "change",
    [
        lambda r: r.sortby("ne"),
        lambda r: r.where(r["algorithm"] != "major", drop=True),
        lambda r: r.assign(twice=2 * r["genotype_error"].sortby("err")),
        lambda r: (r["genotype_error"].sortby("ne") + 0 * r["genotype_error"].sel(algorithm="hmm")).to_dataset(),
        lambda r: r["genotype_error"].groupby("algorithm").map(lambda own: own).to_dataset(),
        lambda r: xr.concat([r.isel(setting=[5, 1]), r.isel(setting=[0, 4])], "setting"),
        lambda r: xr.concat(
            [r.isel(setting=[5, 1]), r.isel(setting=[0])], "campaign", join="outer", coords="minimal", compat="override"
        )[["genotype_error"]].max("campaign"),
        lambda r: r.roll(setting=2, roll_coords=True),
        lambda r: pickle.loads(pickle.dumps(r.chunk())).compute(),
    ],
)
def test_parameters_stay_with_their_rows(results, change):
    assert sorted(places(change(results).sel(algorithm="hmm", ne=1000))) == [0, 5]


def test_labels_alone_never_put_the_rows_in_another_order(results):
    backwards = imputesweep.plain(results).isel(setting=slice(None, None, -1))["genotype_error"]
    with pytest.raises(xr.AlignmentError):
        backwards + results["genotype_error"]


def test_groupby_to_dataframe_and_plot(results):
    errors = results["genotype_error"]
    assert errors.groupby("algorithm").mean(...).to_series().to_dict() == pytest.approx(
        {"beagle": 0.8, "hmm": 0.775, "major": 0.6}
    )
    assert errors.groupby("setting").mean(...).sel(setting="major") == pytest.approx(0.6)
    table = results.to_dataframe()
    assert table.index.names == ["scenario", "setting", "replicate"]
    assert table.query("algorithm == 'beagle' and population == 'p1'")["genotype_error"].tolist() == [1.3] * 3

    (line,) = errors.sel(population="p0", err=0.01).mean("replicate").plot(x="ne", ax=Figure().add_subplot())
    np.testing.assert_allclose(line.get_xydata(), [[10, 0.4], [1000, 0.5]])
    mesh = errors.mean("replicate").plot(ax=Figure().add_subplot())
    assert mesh.get_array().shape == (2, 6)


def test_summaries_and_comparisons_select_in_the_same_way(results):
    summary, comparison = imputesweep.summarize(results), imputesweep.compare(results)
    one = {"population": "p1", "algorithm": "hmm", "ne": 10}
    assert summary["genotype_error"].sel(one) == pytest.approx(1.4)
    assert comparison["difference"].sel(one) == pytest.approx(0.4)
    assert abs(results["genotype_error"] - summary["genotype_error"]).max() < 1e-12


def test_percentages_are_not_taken_for_fractions(results):
    percent = results.assign(genotype_error=100 * results["genotype_error"] + results["replicate"])
    summary = imputesweep.summarize(percent).sel(population="p0", setting="major")
    assert summary["genotype_error_low"] < summary["genotype_error"] == 11 < summary["genotype_error_high"]


def test_single_coordinates_are_swapped_reindexed_and_dropped(results):
    assert places(results.sel(err=0.01).swap_dims(setting="ne").sel(ne=10)) == [4]
    assert results.reindex(setting=["major", "hmm"])["algorithm"].values.tolist() == ["major", "hmm"]
    assert "err" not in imputesweep.plain(results).drop_vars("err").coords


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    scenarios = '[[scenarios]]\nmask = "random"\nrate = [0.1, 0.2]\n'
    settings = '[[settings]]\nalgorithm = "knn"\nk = [1, 3]\n[[settings]]\nalgorithm = "major"\n'
    path = write_campaign(tmp_path_factory.mktemp("indexed"), scenarios + settings)
    with warnings.catch_warnings(action="ignore"):  # the cluster's
        imputesweep.run(path, workers=1)
    return path


def test_the_sums_select_by_parameters(campaign):
    one = {"rate": 0.2, "algorithm": "knn", "k": 3}
    scores, sums = imputesweep.open_results(campaign).sel(one), imputesweep.open_results(campaign, population="herd")
    wrong = (scores["genotype_error"] * scores["n_masked"]).sum()
    for name in ("marker_sums", "sample_sums"):
        assert float(sums[name].sel(**one, count="wrong").sum()) == pytest.approx(float(wrong))


def test_netcdf_holds_results_and_sums_whole(campaign, tmp_path):
    for population in (None, "herd"):
        opened = imputesweep.open_results(campaign, population=population)
        opened.to_netcdf(tmp_path / f"{population}.nc")
        xr.testing.assert_equal(xr.load_dataset(tmp_path / f"{population}.nc"), imputesweep.plain(opened))
    again = imputesweep.combine([xr.load_dataset(tmp_path / "None.nc")])
    xr.testing.assert_equal(imputesweep.compare(again), imputesweep.compare(imputesweep.open_results(campaign)))


def test_plain_xarray_opens_every_store_without_a_warning(campaign):
    folder = campaign.with_suffix(".out")
    assert xr.open_zarr(folder / "results.zarr").load()["status"].shape == (2, 3, 4)
    assert xr.open_zarr(folder / "results.zarr", group="populations/herd").load().sizes["variants"] == 120
    assert xr.open_zarr(folder / "truths" / "herd.zarr").load().sizes["samples"] == 30


def test_large_results_are_lazy_and_give_the_same(campaign, monkeypatch, tmp_path):
    eager = imputesweep.open_results(campaign)
    monkeypatch.setattr(reading, "MOST_IN_MEMORY", 10)
    lazy = imputesweep.open_results(campaign)
    assert eager["genotype_error"].chunks is None and lazy["genotype_error"].chunks
    xr.testing.assert_identical(lazy.compute(), eager)
    xr.testing.assert_identical(imputesweep.summarize(lazy.sel(k=[1, 3]), "k"), imputesweep.summarize(eager, "k"))
    lazy.to_netcdf(tmp_path / "lazy.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "lazy.nc"), imputesweep.plain(eager))
