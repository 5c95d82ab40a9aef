"""Runs on a real Slurm, and on a Dask cluster of the user's own."""

import socket
import stat
import subprocess
import sys
import time

import psutil
import pytest

import imputesweep as api
from batch_jobs import bystander, jobs, write_profile
from campaigns import (
    ARRAY,
    NAIVE,
    RANDOM,
    assert_same_results,
    is_running,
    n_done,
    started,
    stored,
    unruly_java,
    wait_for,
    write_campaign,
)
from imputesweep.orchestrator.clusters.batch import batch_cluster
from imputesweep.orchestrator.clusters.profile import read_profile
from imputesweep.orchestrator.running.holding import hold
from imputesweep.orchestrator.running.lock import live_driver
from imputesweep.orchestrator.submitting.submit import submit_campaign
from support import imputesweep

BEAGLE = '[[settings]]\nalgorithm = "beagle"\n'


@pytest.mark.needs("slurm")
def test_a_cancelled_job_and_a_killed_driver_change_no_score_and_leave_no_job(tmp_path):
    local, batch = (
        write_campaign(tmp_path / name, RANDOM + ARRAY + NAIVE, "replicates = 1500")
        for name in ("local", "a b'c\"d $(x)\n#SBATCH -p y")
    )
    api.run(local, workers=1)
    folder = batch.with_suffix(".out")
    with bystander():
        submitted = imputesweep("submit", batch, "--cluster", write_profile(batch.parent))
        assert submitted.returncode == 0, submitted.stderr
        wait_for(lambda: n_done(batch) or not jobs(batch, "driver"))
        assert n_done(batch), imputesweep("status", batch).stdout
        (first,) = jobs(batch)
        subprocess.run(["scancel", first], check=True)
        (key,) = folder.rglob("key.pem")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (key.parent, key)] == [0o700, 0o600]

        (second,) = wait_for(lambda: set(jobs(batch)) - {first})
        assert n_done(batch) < 9000
        driver = psutil.Process(live_driver(folder).pid)
        assert {s.laddr.ip for s in driver.net_connections() if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        driver.kill()

        wait_for(lambda: not jobs(batch, "driver"), 240)
    assert second in jobs(batch, states="CANCELLED")
    assert not jobs(batch) and not list(folder.rglob("key.pem"))
    assert_same_results(local, batch)


@pytest.mark.needs("slurm")
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"queue": "nowhere"}, "invalid partition"),
        ({"memory": "900GB"}, "Memory specification"),
        ({"walltime": "09:00:00"}, "PartitionTimeLimit"),
        ({"python": "/no/such/python"}, r"(?s)its log is .*\.err.*No such file"),
        ({"interface": "ib7"}, "no interface 'ib7'"),
    ],
)
def test_a_job_that_can_never_start_ends_the_run_in_the_schedulers_words(tmp_path, change, words):
    campaign = write_campaign(tmp_path)
    with pytest.raises(api.InputError, match=words):
        api.run(campaign, cluster=write_profile(tmp_path, **change))
    assert not jobs(campaign)


@pytest.mark.needs("slurm")
def test_submit_refuses_jobs_that_the_scheduler_would(tmp_path):
    campaign = write_campaign(tmp_path)
    with pytest.raises(api.InputError, match=r"(?s)refuses the workers' jobs.*Memory specification"):
        submit_campaign(campaign, write_profile(tmp_path, memory="900GB"))
    assert not jobs(campaign, "driver", "all")
    with pytest.raises(api.InputError, match=r"driver's job \d+ cannot start: PartitionTimeLimit"):
        submit_campaign(campaign, write_profile(tmp_path, driver_walltime="09:00:00"))
    assert not jobs(campaign, "driver")


def test_a_port_that_is_taken_is_bad_input(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        profile = write_profile(tmp_path)
        profile.write_text(f"{profile.read_text()}\nscheduler_options.port = {taken.getsockname()[1]}")
        with pytest.raises(api.InputError, match=r"cannot listen on lo, port .*in use"):
            api.run(write_campaign(tmp_path), cluster=profile)


@pytest.mark.needs("slurm")
def test_spare_jobs_are_given_back_and_cancel_ends_the_rest(tmp_path):
    env = unruly_java(tmp_path, f"echo $$ > '{tmp_path}/pid'; exec sleep 600")
    campaign = write_campaign(tmp_path, RANDOM + BEAGLE + NAIVE, "replicates = 1")
    profile = write_profile(tmp_path, jobs=2, cores=1, local_directory=str(tmp_path / "node local"))
    assert imputesweep("submit", campaign, "--cluster", profile, env=env).returncode == 0
    wait_for(lambda: n_done(campaign) == 3 and len(jobs(campaign)) == 1 and (tmp_path / "pid").exists())
    assert len(jobs(campaign, states="all")) == 2
    assert list((tmp_path / "node local").rglob("targets.vcf"))
    status = imputesweep("status", campaign).stdout
    assert "Driver: alive" in status and "Jobs of the workers: 1 running" in status
    assert "already submitted" in imputesweep("submit", campaign, "--cluster", profile, env=env).stderr

    java = psutil.Process(int((tmp_path / "pid").read_text()))
    assert imputesweep("cancel", campaign).stdout == "Cancelled.\n"
    assert not jobs(campaign) and not jobs(campaign, "driver")
    wait_for(lambda: not is_running(java) and not list((tmp_path / "node local").rglob("targets.vcf")), 30)
    assert stored(campaign)["status"].values.ravel().tolist() == [0, 1, 1, 1]


@pytest.mark.needs("slurm")
def test_a_task_that_keeps_killing_its_worker_fails_and_its_neighbours_do_not(tmp_path):
    env = unruly_java(tmp_path, "kill -KILL $(cut -d ' ' -f 4 /proc/$PPID/stat); exec sleep 600")
    campaign = write_campaign(tmp_path, RANDOM + BEAGLE + NAIVE, "replicates = 1")
    done = imputesweep("run", campaign, "--cluster", write_profile(tmp_path, cores=1), env=env)
    assert "1 failed: its worker died each time" in done.stdout, done.stderr
    assert stored(campaign)["status"].values.ravel().tolist() == [2, 1, 1, 1]


@pytest.mark.needs("time")
def test_a_dask_cluster_that_already_exists(tmp_path):
    code = (
        "import sys, distributed\n"
        "with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, protocol='tcp://',"
        " host='127.0.0.1', dashboard_address='127.0.0.1:0', worker_dashboard_address='127.0.0.1:0') as cluster:\n"
        "    print(cluster.scheduler_address, flush=True); sys.stdin.read()"
    )
    local, remote = (write_campaign(tmp_path / name) for name in "ab")
    api.run(local, workers=1)
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as dask:
        with started("run", remote, "--scheduler", dask.stdout.readline().strip()) as driver:
            assert driver.wait(120) == 0, driver.stdout.read()
        assert not any(map(is_running, psutil.Process(dask.pid).children()))
    assert_same_results(local, remote)


@pytest.mark.needs("slurm")
def test_a_new_setting_and_a_second_round_run_in_the_job_that_is_there(tmp_path):
    (tmp_path / "breeds.csv").write_text("id,breed\n" + "".join(f"s{i},b{i % 3}\n" for i in range(30)))
    panel_e = 'sample_info = "breeds.csv"\n' + ARRAY + 'groups = "breed"\ntarget_group = "b0"\npanel = "A+E"\n' + NAIVE
    campaign = write_campaign(tmp_path, panel_e)
    with started("run", campaign, "--cluster", write_profile(tmp_path, cores=1, memory="1GB")) as driver:
        (job,) = wait_for(lambda: jobs(campaign))
        write_campaign(tmp_path, panel_e + '[[settings]]\nalgorithm = "mean"\n')
        assert driver.wait(150) == 0
        assert driver.stdout.read().count("Running") >= 2
    assert stored(campaign)["status"].shape == (4, 4, 4)
    assert all(job in log.name for log in (campaign.with_suffix(".out") / "logs" / "jobs").iterdir())


@pytest.mark.needs("slurm")
def test_idle_jobs_are_given_back_unless_more_work_follows(tmp_path):
    profile = read_profile(write_profile(tmp_path, cores=1, memory="1GB", job_extra_directives=["--begin=now+600"]))
    campaign = write_campaign(tmp_path)
    with hold(campaign.with_suffix(".out")) as holder, batch_cluster(profile, holder.folder) as cluster:
        wait_for(lambda: cluster.tend(1) or jobs(campaign))
        for _ in range(20):
            cluster.tend(0, keep=True)
            time.sleep(0.05)
        assert cluster.jobs() == {"queued": 1}
        wait_for(lambda: cluster.tend(0) or not jobs(campaign))
