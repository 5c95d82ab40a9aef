"""A campaign is a value, and may grow while its cluster stays up."""

import logging
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import imputesweep
from campaigns import ARRAY, NAIVE, RANDOM, TIMES, stored, write_campaign
from imputesweep.orchestrator.campaign.growth import follow_file
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.driver import drive

MEAN = '[[settings]]\nalgorithm = "mean"\n'


def test_a_setting_that_is_added_during_a_run_runs_on_the_same_cluster(tmp_path, monkeypatch, caplog):
    path = write_campaign(tmp_path, RANDOM + NAIVE)
    connections = []

    @contextmanager
    def connect():
        with local_cluster(1) as cluster:
            connections.append(cluster)
            write_campaign(tmp_path, RANDOM + MEAN + NAIVE, "replicates = 5")
            yield cluster

    counts = drive(read_campaign(path), connect)
    assert (len(connections), counts.done, counts.pending) == (1, 20, 0)
    assert [line for line in caplog.messages if line.startswith("Running")] == [
        "Running 12 of 12 tasks.",
        "Running 8 of 20 tasks.",
    ]

    # The same campaign as values, run at once and in silence.
    monkeypatch.chdir(tmp_path)
    values = {
        "replicates": np.int64(5),
        "populations": {"herd": {"path": Path("herd.vcf")}},
        "scenarios": [{"mask": "random", "rate": 0.1}],
        "settings": [{"algorithm": "mean"}, {"algorithm": "stochastic"}, {"algorithm": "knn", "k": range(1, 4, 2)}],
    }
    caplog.clear()
    logging.getLogger("imputesweep").setLevel(logging.ERROR)
    campaign = imputesweep.Campaign(values, "values.out")
    results = imputesweep.run(campaign, workers=1)
    xr.testing.assert_equal(results, imputesweep.open_results(campaign))
    assert not [record for record in caplog.records if record.name == "imputesweep"]
    xr.testing.assert_equal(results.drop_vars(TIMES), stored(path).drop_vars(TIMES))
    xr.testing.assert_equal(stored(tmp_path / "values.toml", "populations/herd"), stored(path, "populations/herd"))


@pytest.mark.parametrize(
    ("body", "top", "said"),
    [
        (RANDOM + MEAN, "replicates = 4", "by more than additions"),
        (RANDOM + NAIVE, "replicates = 3", "by more than additions"),
        (RANDOM + NAIVE + MEAN, "replicates = 4\nseed = 2", "by more than additions"),
        ("min_maf = 0.1\n" + RANDOM + NAIVE, "replicates = 4", "by more than additions"),
        (RANDOM + NAIVE + "[[settin", "replicates = 4", "not valid TOML"),
    ],
)
def test_any_other_edit_waits_for_the_next_run(tmp_path, caplog, body, top, said):
    campaign = read_campaign(write_campaign(tmp_path))
    latest = follow_file(campaign)
    assert latest() is campaign
    write_campaign(tmp_path, body, top)
    assert latest() is latest() is campaign
    (message,) = caplog.messages
    assert said in message


def test_changing_a_parameter_that_labels_leave_out_is_no_addition(tmp_path):
    body = '[[scenarios]]\nmask = "random"\ngenotyping_error = {}\n[[settings]]\nalgorithm = "mean"\n'
    campaign = read_campaign(write_campaign(tmp_path, body.format(0.01)))
    latest = follow_file(campaign)
    write_campaign(tmp_path, body.format(0.025))
    assert latest() is campaign


def test_an_addition_that_is_taken_back_in_time_never_runs(tmp_path):
    campaign = read_campaign(write_campaign(tmp_path))
    latest = follow_file(campaign)
    write_campaign(tmp_path, top="replicates = 4000")
    assert latest().options.replicates == 4000
    write_campaign(tmp_path, top="replicates = 40")
    assert latest().options.replicates == 40


def test_a_value_that_no_file_could_hold_is_refused():
    with pytest.raises(imputesweep.InputError, match=r"x\.out: holds a value"):
        imputesweep.Campaign({"replicates": object()}, "x.out")


def test_damage_that_a_run_meets_is_healed_by_that_run(tmp_path, caplog):
    path = write_campaign(tmp_path)

    @contextmanager
    def connect():
        (chunk,) = (path.with_suffix(".out") / "results.zarr" / "genotype_error").glob("c*")
        chunk.write_bytes(b"rot")
        with local_cluster(1) as cluster:
            yield cluster

    assert drive(read_campaign(path), connect).done == 12
    assert "is damaged" in caplog.text
    assert stored(path)["genotype_error"].notnull().all()


def test_an_addition_that_cannot_run_is_named_and_stops_nothing(tmp_path, caplog):
    campaign = read_campaign(write_campaign(tmp_path, RANDOM + MEAN))
    unsuitable = read_campaign(write_campaign(tmp_path, RANDOM + MEAN + ARRAY.replace("6", "600")))
    assert drive(campaign, lambda: local_cluster(1), latest=lambda: unsuitable).done == 4
    assert "left out: " in caplog.text and "targets = 600" in caplog.text
