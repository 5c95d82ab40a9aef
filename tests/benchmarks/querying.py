"""Opening and querying a million tasks, beside plain xarray. Run it alone, on an idle machine:

python tests/benchmarks/querying.py

Each store is a real campaign's, with random scores in place of its tasks. Each timing has a process of its own, which
has imported the libraries and nothing else.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import zarr

from imputesweep import Campaign
from imputesweep.orchestrator.running.driver import planned

SHAPES = [(50, 20, 1000), (10, 1000, 100), (10, 10_000, 10), (1, 100_000, 10)]  # scenarios, settings, replicates
TIMING = """
import json, sys, time
import dask.array, xarray, zarr
from imputesweep import open_results, summarize

store, seconds = sys.argv[1], {}

def timed(name, work):
    start = time.perf_counter()
    done = work()
    seconds[name] = time.perf_counter() - start
    return done

results = timed("open", lambda: open_results(store))
half = slice(None, results.sizes["setting"] // 2)
timed("select and summarize", lambda: summarize(results.sel(algorithm="knn", k=half, mask="random"), by=["k", "rate"]))
plain = timed("xarray: open", lambda: xarray.open_zarr(store))
scores = [name for name in plain if plain[name].dtype.kind == "f"]
timed("xarray: means alone", lambda: plain[scores].isel(setting=half).mean("replicate").load())
print(json.dumps(seconds))
"""


def filled_store(folder, scenarios, settings, replicates):
    campaign = Campaign(
        populations={"tiny": {"simulate": "dh_landrace", "samples": 20, "markers": 50, "chromosomes": 1}},
        scenarios=[{"mask": "random", "rate": np.arange(5, 5 + scenarios) / 100}],
        settings=[{"algorithm": "knn", "k": range(1, settings + 1)}],
        replicates=replicates,
        folder=folder,
    )
    plan, _ = planned(campaign)
    root, rng = zarr.open_group(campaign.store), np.random.default_rng(0)
    for name in plan.layout.variables:
        root[name][...] = rng.beta(5, 50, plan.layout.shape)
    root["status"][...] = 1
    return campaign.store


if __name__ == "__main__":
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            store = filled_store(Path(scratch, "million.out"), *shape)
            runs = [json.loads(subprocess.check_output([sys.executable, "-Pc", TIMING, store])) for _ in range(3)]
        medians = ", ".join(f"{name} {np.median([run[name] for run in runs]):.2f} s" for name in runs[0])
        print(f"{' x '.join(f'{size:,}' for size in shape)}: {medians}", flush=True)
