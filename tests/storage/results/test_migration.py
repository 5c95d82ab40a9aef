"""Campaigns that release 0.1.0 ran open whole, and a run keeps all of them that still stands."""

import json

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

from campaigns import as_stored
from imputesweep.orchestrator.cli import app
from imputesweep.orchestrator.running.status import status_of
from imputesweep.storage.errors import DamageError
from imputesweep.storage.results.archive import arrange
from imputesweep.storage.results.layout import Status
from imputesweep.storage.results.reading import open_results
from plans import plan_of, run_here
from released import unpack_released

EARLIER = "an earlier release wrote these results"


@pytest.fixture
def campaign(tmp_path):
    return unpack_released(tmp_path) / "imputation.toml"


def store_of(campaign):
    return campaign.with_suffix(".out") / "results.zarr"


def plain(store, group=None):
    return xr.open_zarr(store, group=group, chunks=None).load()


def given(parameters):
    return {name: value for name, value in json.loads(parameters).items() if value}


def test_readers_open_format_1_whole_and_leave_it_as_it_is(campaign):
    def files():
        return {path: path.read_bytes() for path in campaign.with_suffix(".out").rglob("*") if path.is_file()}

    before, store = files(), store_of(campaign)
    xr.testing.assert_identical(as_stored(open_results(campaign)), plain(store))
    xr.testing.assert_identical(as_stored(open_results(campaign, population="herd")), plain(store, "populations/herd"))
    assert EARLIER in status_of(campaign).text
    for command in (["summary"], ["compare"], ["table", "markers"]):
        done = CliRunner().invoke(app, [command[0], str(campaign), *command[1:]])
        assert (done.exit_code, "knn k=1" in done.stdout) == (0, True), done.exception
    assert files() == before

    arguments = ["apply", str(campaign), "--targets", str(campaign.with_name("herd.vcf")), "--out", f"{store}.vcf.gz"]
    assert "the best in scenario 'herd random" in CliRunner().invoke(app, [*arguments, "--workers", "1"]).output
    assert all(path.read_bytes() == content for path, content in before.items() if path.is_relative_to(store))

    (store / "genotype_error" / "c.0.0.0").write_bytes(b"not a chunk at all")
    with pytest.raises(DamageError, match="genotype_error is corrupt"):
        open_results(campaign)


def test_a_run_keeps_every_task_and_takes_more_from_the_archive(campaign):
    store, archived = store_of(campaign), campaign.with_suffix(".out") / "archive" / "00001.zarr"
    old, old_sums = plain(store), plain(store, "populations/herd")
    assert run_here(plan_of(campaign)) == 0
    assert plain(store).attrs["format_version"] == 2
    assert EARLIER not in status_of(campaign).text
    for before, after in ((old, plain(store)), (old_sums, plain(store, "populations/herd"))):
        for name, variable in before.variables.items():
            if name == "scenario_parameters":  # masks have gained parameters, which are unset
                assert list(map(given, after[name].values)) == list(map(given, variable.values))
            else:
                xr.testing.assert_equal(after[name].variable, variable)
            assert (after[name].dtype, name in after.coords) == (variable.dtype, name in before.coords)

    old, old_sums = plain(archived), plain(archived, "populations/herd")
    campaign.write_text(campaign.read_text().replace("[1, 3]", "[1, 3, 5]").replace("= 2", "= 3"))
    assert run_here(plan_of(campaign)) == 0
    xr.testing.assert_equal(plain(store)["genotype_error"].variable, old["genotype_error"].variable)
    xr.testing.assert_equal(plain(store, "populations/herd"), old_sums)
    assert not archived.exists()


def test_tasks_whose_study_has_changed_are_computed_again_and_archived(campaign):
    campaign = campaign.with_name("prediction.toml")
    old = open_results(campaign)
    assert (old["status"] == Status.DONE).all()
    assert run_here(plan_of(campaign)) == 2
    xr.testing.assert_identical(
        as_stored(open_results(campaign.with_suffix(".out") / "archive" / "00001.zarr")), as_stored(old)
    )


@pytest.mark.parametrize("lost", ["status/c.0.0.0", "genotype_error/c.0.0.0", "populations/herd/marker_sums/c.0.0.0.0"])
def test_a_chunk_that_format_1_has_lost_is_not_migrated_as_fill_values(campaign, lost, caplog):
    store = store_of(campaign)
    errors, sums = plain(store)["genotype_error"], plain(store, "populations/herd")["marker_sums"]
    (store / lost).unlink()
    status = arrange(store, plan_of(campaign).layout)
    assert "is damaged" in caplog.text
    assert (status == Status.DONE).sum() == 6  # from the archive
    xr.testing.assert_equal(plain(store)["genotype_error"].variable, errors.variable)
    xr.testing.assert_equal(plain(store, "populations/herd")["marker_sums"], sums)


def test_a_redo_record_of_format_1_is_applied_unless_it_is_damaged(campaign, caplog):
    store, redo = store_of(campaign), store_of(campaign).with_suffix(".redo")
    sums = plain(store, "populations/herd")["marker_sums"].values + 1
    record = {"cells": np.array([[0], [1], [0]]), "genotype_error": [0.5], "chosen_depth": [3.0], "status": [1]}
    with redo.open("wb") as file:
        np.savez(file, **record, **{"populations/herd/marker_sums/0/0": sums})
    assert arrange(store, plan_of(campaign).layout)[0, 1, 0] == Status.DONE
    assert plain(store)["genotype_error"][0, 1, 0] == 0.5
    np.testing.assert_array_equal(plain(store, "populations/herd")["marker_sums"], sums)

    other = unpack_released(campaign.parent / "other") / campaign.name
    store_of(other).with_suffix(".redo").touch()
    assert run_here(plan_of(other)) == 0
    assert "results.redo: is damaged" in caplog.text
