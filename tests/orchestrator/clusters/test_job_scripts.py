"""Profiles, job scripts and the schedulers' answers, as text."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import dask.config
import pytest

from imputesweep.orchestrator.clusters.profile import read_profile
from imputesweep.orchestrator.clusters.scripts import driver_job, job_logs, job_name, jobs_folder, worker_job
from imputesweep.storage.errors import InputError
from support import ROOT

AWKWARD = "a b'c\"d$(touch gotcha)\n#SBATCH -p x"
BASE = 'scheduler = "slurm"\njobs = 2\n'
SIZE = 'cores = 2\nmemory = "4GB"\n'
WORKERS = {"keys": Path("keys"), "addresses": ["tls://127.0.0.1:1"], "name": "job1"}


def profile(tmp_path, text):
    (tmp_path / "cluster.toml").write_text(text)
    return read_profile(tmp_path / "cluster.toml")


@pytest.mark.parametrize(
    ("name", "named", "held"),
    [
        ("slurm", "#SBATCH -J {}", "#SBATCH --dependency=afterany:77"),
        ("pbs", "#PBS -N {}", "#PBS -W depend=afterany:77"),
        ("sge", "#$ -N {}", "#$ -hold_jid 77"),
        ("lsf", "#BSUB -J {}", '#BSUB -w "ended(77)"'),
        ("htcondor", "batch_name = {}", "universe = local"),
    ],
)
def test_each_shipped_profile_gives_named_jobs_with_no_user_text_in_them(tmp_path, name, named, held):
    shipped, folder = read_profile(ROOT / "deploy" / "profiles" / f"{name}.toml"), tmp_path / AWKWARD
    workers = worker_job(shipped, folder, **WORKERS).job_script()
    driver = driver_job(shipped, folder / "c.toml", folder, after="77").job_script()
    assert named.format(job_name(folder, "workers")) in workers.splitlines()
    assert {named.format(job_name(folder, "driver")), held} <= set(driver.splitlines())
    assert "--dashboard-address 127.0.0.1:0" in workers
    assert "--nthreads" not in driver
    for script in (workers, driver):
        assert "(touch" not in script
        assert str(folder) in unquote(script)


@pytest.mark.parametrize(
    ("name", "large", "small"),
    [
        ("slurm", 'job_cpu = 64\njob_mem = "200G"', {"#SBATCH --cpus-per-task=1", "#SBATCH --mem=4G"}),
        ("pbs", 'resource_spec = "select=1:ncpus=64:mem=200GB:os=x"', {"#PBS -l select=1:ncpus=1:mem=3815MB:os=x"}),
        ("lsf", 'ncpus = 64\nmem = 200_000_000_000\nlsf_units = "mb"', {"#BSUB -n 1", "#BSUB -M 4000"}),
    ],
)
def test_the_drivers_job_does_not_take_the_workers_size(tmp_path, name, large, small):
    given = profile(tmp_path, BASE.replace("slurm", name) + SIZE + large)
    assert small <= set(driver_job(given, tmp_path / "c.toml", tmp_path).job_script().splitlines())


def test_a_shell_passes_the_interpreters_path_and_arguments_on_as_text(tmp_path):
    python = tmp_path / "my 'python' $HOME"
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    python.chmod(0o755)
    given = profile(tmp_path, f'{BASE}{SIZE}python = "{python}"\nworker_extra_args = ["--resources", "a=1; b"]')
    script = worker_job(given, tmp_path, **WORKERS).job_script()
    words = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    assert words[1] == "-m" and "a=1; b" in words


def test_the_users_jobqueue_configuration_fills_the_gaps(tmp_path):
    site = {"cores": 6, "memory": "12GB", "queue": "long", "walltime": "2-00:00:00", "job-script-prologue": ["ml java"]}
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in site.items()}):
        given = profile(tmp_path, BASE + 'queue = "short"')
        script = worker_job(given, tmp_path, **WORKERS).job_script()
    assert (given.processes, given.walltime) == (6, 2 * 86400)
    assert {"#SBATCH -p short", "#SBATCH --cpus-per-task=6", "ml java"} <= set(script.splitlines())
    assert sys.executable in script


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('scheduler = "slrum"', "did you mean 'slurm'"),
        (BASE + "cores = 2", "memory is missing"),
        (BASE + SIZE + 'waltime = "1:00:00"', "did you mean 'walltime'"),
        (BASE + SIZE + 'walltime = "4h"', "written like"),
        (BASE + 'cores = 2\nmemory = "16"', "with its unit"),
        (BASE + 'cores = 8\nmemory = "1GB"', "400MB for each of 8 workers"),
        (BASE + SIZE + "python = 3", "python = 3"),
        (BASE + SIZE + "local_directory = 5", "local_directory = 5"),
        (BASE + SIZE + "processes = 3", "shared evenly"),
        (BASE + SIZE + 'queue = "main\\nrm x"', "line breaks"),
        (BASE + SIZE + 'job_extra_directives = ["--qos=a\\nrm x"]', "line break"),
        (BASE + SIZE + 'job_extra_directives = "--qos=a"', "list"),
        (BASE + SIZE + 'job_extra_directives = ["--job-name=mine"]', "renames"),
        (BASE + SIZE + 'job_extra_directives = ["-M a,b"]', "name one cluster"),
        (BASE + SIZE + "security = false", "set by imputesweep"),
    ],
)
def test_mistakes_in_a_profile(tmp_path, text, words):
    with pytest.raises(InputError, match=f"cluster.toml: .*{words}"):
        profile(tmp_path, text)


def test_a_jobs_logs_are_told_from_those_of_other_jobs(tmp_path):
    jobs_folder(tmp_path).mkdir(parents=True)
    own = ["12.head.ER", "isww-ab-12.err", "isww-ab.o12"]
    for name in [*own, "isww-ab-112.err", "isww-ab-120.err", "isww-12ab-7.err"]:
        (jobs_folder(tmp_path) / name).touch()
    assert [path.name for path in job_logs(tmp_path, "12")] == own
    assert job_logs(tmp_path, "12.head") == job_logs(tmp_path, "12")


@pytest.mark.parametrize(
    ("name", "given", "lines"),
    [
        ("slurm", 'job_extra_directives = ["-x a[1-2]"]', ["--no-requeue", "--open-mode=append", "=a[1-2],n1,node2"]),
        ("pbs", "", ["#PBS -r n", "#PBS -V"]),
        ("sge", 'resource_spec = "h=a*|n*"', ["#$ -r n", "#$ -V", "-l h=(a*|n*)&!n1&!n1.*&!n2&!n2.*"]),
        ("lsf", "", ["-rn", '"rusage[mem=4000MB]"', "\"select[hname!='n1' && hname!='n1.site' && hname!='n2']\""]),
    ],
)
def test_a_job_starts_once_with_the_users_environment_and_keeps_off_bad_hosts(tmp_path, name, given, lines):
    read = profile(tmp_path, BASE.replace("slurm", name) + SIZE + given)
    nodes = "Welcome\n|n1|n1|\n|node2|n2.site|\n|n3|n3|\n"  # as sinfo lists them
    read = replace(read, site=replace(read.site, run=lambda *words: nodes))
    script = worker_job(read, tmp_path, avoid=["n1.site", "n2", "x\nrm y"], **WORKERS).job_script()
    assert all(f"{line}\n" in script for line in lines), script
    assert "rm y" not in script
