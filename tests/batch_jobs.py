"""Profiles, slow campaigns and awkward sites, for tests on a real Slurm."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from campaigns import NAIVE, RANDOM, write_campaign
from imputesweep.orchestrator.clusters.scripts import job_name

# An imputer that writes to the node's scratch, and takes half a second for as long as the file $SLOW exists.
FILL = '[ ! -e "$SLOW" ] || sleep 0.5\ngzip -dc "$1" | sed "s#\\./\\.#0/0#g" > "$2"\n'
COMMAND = '[[settings]]\nalgorithm = "command"\ncommand = ["sh", "fill.sh", "{targets}", "{out}"]\n'
TIMED_OUT = "Socket timed out on send/recv operation"


def write_slow_campaign(folder, replicates):
    campaign = write_campaign(folder, RANDOM + COMMAND + NAIVE, f"replicates = {replicates}")
    (folder / "fill.sh").write_text(FILL)
    return campaign


def write_profile(folder, **changes):
    values = {"scheduler": "slurm", "jobs": 1, "cores": 2, "memory": "2GB", "walltime": "00:20:00", "interface": "lo"}
    values |= {"driver_memory": "1GB", **changes}
    lines = [f"{key} = {value!r}" for key, value in values.items() if value is not None]
    (folder / "slurm.toml").write_text("\n".join(lines))
    return folder / "slurm.toml"


def jobs(campaign, role="workers", states="PENDING,RUNNING"):
    name = job_name(campaign.with_suffix(".out"), role)
    return subprocess.check_output(["squeue", "-h", "-n", name, "-t", states, "-o", "%i"], text=True).split()


@contextmanager
def bystander():
    """Another job of the same user, which must be left alone."""
    job = subprocess.check_output(["sbatch", "--parsable", "--hold", "--wrap", "true"], text=True).strip()
    try:
        yield job
        assert subprocess.check_output(["squeue", "-h", "-j", job, "-o", "%T"], text=True).strip() == "PENDING"
    finally:
        subprocess.run(["scancel", job], check=True)


def wrapped(folder, **scripts):
    """The environment of a site whose commands run these scripts first. Each has the real one as `real`."""
    (folder / "site").mkdir(exist_ok=True)
    for program, script in scripts.items():
        real = f'real() {{ {shutil.which(program)} "$@"; }}'
        (folder / "site" / program).write_text(f'#!/bin/sh\n{real}\n{script}\nreal "$@"\n')
        (folder / "site" / program).chmod(0o755)
    return {"PATH": f"{folder / 'site'}{os.pathsep}{os.environ['PATH']}"}


def driver_logs(campaign):
    return "".join(path.read_text() for path in sorted(campaign.with_suffix(".out").glob("logs/jobs/iswd-*.err")))
