"""Twenty short runs on a real Grid Engine, with the Python that runs this. It needs what deploy/grid-engine.sh needs.

DIR/bin/python -P tests/benchmarks/cluster_runs.py    # after deploy/oldest.sh DIR
"""

import ssl
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[1] / "orchestrator" / "clusters"))

from test_grid_engine import grid_engine, write_profile

from campaigns import n_done, write_campaign
from support import COMMAND

RUNS = 20


def finishes(engine, folder):
    engine.succeed("guest", "mkdir", folder)
    campaign = write_campaign(folder, top="replicates = 2")
    done = engine.run("guest", *COMMAND, "run", campaign, "--cluster", write_profile(folder, jobs=2))
    print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0 and n_done(campaign) == 6


if __name__ == "__main__":
    with grid_engine() as engine:
        finished = sum(finishes(engine, engine.folder / "work" / str(run)) for run in range(RUNS))
    print(f"{finished} of {RUNS} finished, with {ssl.OPENSSL_VERSION}")
