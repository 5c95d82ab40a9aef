"""Whole runs on a real local Dask cluster."""

import errno
import io
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, Security

import imputesweep as api
from campaigns import (
    ARRAY,
    NAIVE,
    RANDOM,
    assert_same_results,
    is_running,
    mosaics,
    n_done,
    started,
    stored,
    unruly_java,
    wait_for,
    write_campaign,
    write_vcf,
)
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.lock import live_driver, sole_driver
from imputesweep.orchestrator.running.status import status_of
from imputesweep.orchestrator.submitting.cancel import cancel_campaign
from support import imputesweep

BEAGLE = '[[settings]]\nalgorithm = "beagle"\n'


def test_check_run_status_and_summary(tmp_path):
    campaign = write_campaign(tmp_path, RANDOM + ARRAY + NAIVE)
    checked = imputesweep("check", campaign, "--pilot", "--workers", 1)
    assert "2 scenarios x 3 settings x 4 replicates = 24 tasks, 24 to run" in checked.stdout
    assert "core-hours" in checked.stdout
    assert not campaign.with_suffix(".out").exists()

    ran = imputesweep("run", campaign, "--workers", 1)
    assert ran.returncode == 0, ran.stderr
    assert "Read 30 samples x 120 markers" in ran.stderr
    assert "Warning" not in ran.stderr
    assert "24 of 24 tasks done" in imputesweep("status", campaign).stdout

    results, sums = stored(campaign), stored(campaign, "populations/herd")
    table = pd.read_csv(io.StringIO(imputesweep("summary", campaign, "--csv").stdout), index_col=[0, 1])
    means = results["genotype_error"].mean("replicate").to_series()
    assert table["genotype_error"].to_dict() == pytest.approx(means.to_dict())
    assert all({"long_name", "units"} <= set(variable.attrs) for variable in results.data_vars.values())
    assert (results["n_masked"] == results["n_masked"].isel(setting=0)).all()  # every setting sees the same mask
    wrong = (results["n_masked"] * results["genotype_error"]).sum("replicate").round()
    assert (sums["marker_sums"].sel(count="wrong").sum("variants") == wrong).all()
    assert (sums["sample_sums"].sel(count="wrong").sum("samples") == wrong).all()


def test_bad_input_exits_with_2_and_one_line(tmp_path):
    done = imputesweep("run", write_campaign(tmp_path, top="replicats = 3"))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize("path", [".", "herd.vcf", "absent.toml"])
@pytest.mark.parametrize("command", [cancel_campaign, status_of])
def test_status_and_cancel_refuse_what_is_no_campaign(tmp_path, monkeypatch, command, path):
    monkeypatch.chdir(write_campaign(tmp_path).parent)
    with pytest.raises(api.InputError, match=f"^{path}: "):
        command(Path(path))


def test_interruptions_and_the_number_of_workers_change_nothing(tmp_path):
    whole, cut = (write_campaign(tmp_path / name, RANDOM + ARRAY + NAIVE, "replicates = 700") for name in "ab")
    api.run(whole, workers=1)
    for stop, status in [(signal.SIGKILL, -9), (signal.SIGINT, 130)]:
        before = n_done(cut)
        with started("run", cut, "--workers", 2) as driver, warnings.catch_warnings(action="error"):
            wait_for(lambda before=before: n_done(cut) > before)  # plain xarray, during the run
            driver.send_signal(stop)
            assert driver.wait(60) == status
            assert "Traceback" not in driver.stdout.read()
        assert n_done(cut) < 4200
    api.run(cut, workers=2)
    assert_same_results(whole, cut)


def test_only_new_tasks_run_and_changed_genotypes_are_kept_apart(tmp_path):
    first = api.run(write_campaign(tmp_path), workers=1).load()
    original = (tmp_path / "herd.vcf").read_text()
    write_vcf(tmp_path / "herd.vcf", mosaics(5))
    assert (api.run(write_campaign(tmp_path), workers=1)["n_masked"] < 0.7 * first["n_masked"].min()).all()

    (tmp_path / "herd.vcf").write_text(original)
    more = api.run(write_campaign(tmp_path, RANDOM + NAIVE.replace("[1, 3]", "[5, 3, 1]"), "replicates = 6"), workers=1)
    assert (more["status"] == 1).all()
    reused = more["cpu_seconds"].sel(setting=first["setting"], replicate=first["replicate"])
    np.testing.assert_array_equal(reused, first["cpu_seconds"])  # a task run again would not take the same nanoseconds


@pytest.mark.needs("time")
def test_a_failing_setting_is_given_up_the_rest_goes_on_and_it_can_be_retried(tmp_path):
    env = unruly_java(tmp_path, f"echo run >> '{tmp_path}/runs'; echo 'ERROR: no luck'; exit 1")
    campaign = write_campaign(tmp_path, RANDOM + BEAGLE + NAIVE, "replicates = 100")
    for extra, runs in [([], 3), ([], 3), (["--retry-failed"], 6)]:
        done = imputesweep("run", campaign, "--workers", 1, *extra, env=env)
        assert done.returncode == 1, done.stderr
        assert len((tmp_path / "runs").read_text().split()) == runs
    assert "3 failed: Beagle ended with status 1: ERROR: no luck" in done.stdout
    assert "97 failed: not tried" in done.stdout and "--retry-failed" in done.stdout
    results = stored(campaign)
    assert results["status"][0, :, -1].values.tolist() == [2, 1, 1, 1]
    assert "-jar" in (tmp_path / "trial.out" / results["log"].values[0, 0, 0]).read_text()


@pytest.mark.parametrize(
    ("script", "words", "runs"),
    [
        ("echo stuck here; exec sleep 600", "timed out after 2 s", 1),
        ("echo stuck here; kill -KILL $PPID; exec sleep 600", "its process was ended by SIGKILL each time", 3),
        ("echo stuck here; kill -KILL $$", "Beagle was ended by SIGKILL", 3),
    ],
)
@pytest.mark.needs("time")
def test_a_task_that_hangs_or_dies_is_stored_as_failed_with_its_log(tmp_path, script, words, runs):
    env = unruly_java(tmp_path, f"echo $$ >> '{tmp_path}/runs'; {script}")
    campaign = write_campaign(tmp_path, RANDOM + BEAGLE + NAIVE, "replicates = 1\ntimeout = 2")
    assert imputesweep("run", campaign, "--workers", 1, env=env).returncode == 1
    results = stored(campaign).isel(scenario=0, replicate=0)
    assert results["status"].values.tolist() == [2, 1, 1, 1]
    assert words in results["message"].values[0]
    assert "stuck here" in (tmp_path / "trial.out" / results["log"].values[0]).read_text()
    programs = [int(pid) for pid in (tmp_path / "runs").read_text().split()]
    assert len(programs) == runs
    assert not any(psutil.pid_exists(pid) and is_running(psutil.Process(pid)) for pid in programs)


@pytest.mark.parametrize("ending", ["kill", "cancel"])
@pytest.mark.needs("time")
def test_one_driver_at_a_time_on_loopback_and_nothing_outlives_it(tmp_path, ending):
    (scratch := tmp_path / "scratch").mkdir()
    env = unruly_java(tmp_path, f"touch '{tmp_path}/began'; exec sleep 600") | {"TMPDIR": str(scratch)}
    campaign = write_campaign(tmp_path, RANDOM + BEAGLE)
    with started("run", campaign, "--workers", 1, env=env) as driver:
        wait_for((tmp_path / "began").exists)
        children = psutil.Process(driver.pid).children(recursive=True)
        sockets = [s for process in [psutil.Process(driver.pid), *children] for s in process.net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        with pytest.raises(api.InputError, match=f"another driver .*process {driver.pid}"):
            api.run(campaign)
        if ending == "kill":
            driver.kill()
            driver.wait()
            assert "died" in imputesweep("status", campaign).stdout
        else:
            assert "Driver: alive" in imputesweep("status", campaign).stdout
            assert imputesweep("cancel", campaign).stdout == "Cancelled.\n"
            assert driver.wait(60) == 130
    wait_for(lambda: not any(map(is_running, children)), 20)
    assert not list(scratch.rglob("*.vcf"))
    assert (stored(campaign)["status"] == 0).all()  # being stopped is no failure
    with sole_driver(campaign.with_suffix(".out")):
        assert live_driver(campaign.with_suffix(".out"))


def test_a_client_without_the_certificate_cannot_connect():
    with local_cluster(1) as cluster:
        address = cluster.client.scheduler.address
        assert address.startswith("tls://127.0.0.1:")
        with pytest.raises((OSError, RuntimeError)):
            Client(address, security=Security.temporary(), timeout=1, set_as_default=False)
        with pytest.raises((OSError, RuntimeError)):
            Client(address.replace("tls", "tcp"), timeout=1, set_as_default=False)
        assert len(cluster.client.nthreads()) == 1


@pytest.mark.needs("time")
def test_a_full_disk_is_one_clear_message_and_a_later_run_loses_nothing(tmp_path, monkeypatch):
    whole, cut = (write_campaign(tmp_path / name) for name in "ab")
    api.run(whole, workers=1)
    write_bytes = Path.write_bytes

    def fill_the_disk(path, content):
        if content.startswith(b"PK"):  # a redo record
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(api.InputError, match=r"results\.redo: No space left on device"):
        patch.setattr(Path, "write_bytes", fill_the_disk)
        api.run(cut, workers=1)
    api.run(cut, workers=1)
    assert_same_results(whole, cut)


def test_a_script_needs_no_main_guard(tmp_path):
    write_campaign(tmp_path)
    (tmp_path / "script.py").write_text("import imputesweep\nprint(int(imputesweep.run('trial.toml').status.sum()))")
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "12\n"


@pytest.mark.needs("beagle")
def test_a_panel_is_phased_once_for_all_the_settings_of_a_replicate(tmp_path):
    java = subprocess.check_output(["which", "java"], text=True).strip()
    env = unruly_java(tmp_path, f'echo "$*" >> "{tmp_path}/runs"; exec {java} "$@"')
    write_vcf(tmp_path / "herd.vcf", mosaics(missing=0.03))
    campaign = write_campaign(tmp_path, ARRAY + BEAGLE + "ne = [100, 1e3, 1e4]\n" + NAIVE, "replicates = 2")
    assert imputesweep("run", campaign, "--workers", 2, env={"PATH": env["PATH"]}).returncode == 0
    runs = (tmp_path / "runs").read_text().splitlines()
    assert (len(runs), sum("ref=" not in run for run in runs)) == (8, 2)
    results = stored(campaign).isel(scenario=0)
    assert ((results["preparation_seconds"] > 0) == (results["algorithm"] == "beagle")).all()
    assert (results["cpu_seconds"][:3] > 0.1).all()  # Java's time counts
