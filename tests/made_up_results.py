"""Results with a known answer, as `open_results` would give them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import xarray as xr

from imputesweep.experiments.statistics.attributes import Attributes
from imputesweep.experiments.statistics.intervals import Scores
from imputesweep.experiments.statistics.racing import Race, advance
from imputesweep.storage.messages import show
from imputesweep.storage.results import schema
from imputesweep.storage.results.layout import DIMENSIONS, FORMAT_VERSION, Entry, Status

DEFAULTS = {"hmm": {"ne": "auto", "err": "auto"}, "beagle": {"jar": None, "ne": 1e5}, "major": {}, "mean": {}}
DEFAULTS["beagle 5.4"] = DEFAULTS["beagle"]
USUAL = Attributes(
    scores=["genotype_error", "cpu_seconds"],
    study="imputation",
    objective="genotype_error",
    baselines=["mean", "major"],
    seed=1,
    tolerance=0.02,
    campaign="seed = 1\n",
    defaults=DEFAULTS,
    versions={"imputesweep": "0.1.0"},
)


def made_up(errors, settings=None, *, status=None, cpu=1.0, scenario=None, **attributes):
    """`errors` is ([scenario,] setting, replicate). `settings` are dicts; by default, hmm with ne = 1, 2, ...

    `scenario` holds further values of every scenario, and `attributes` are fields of the results' `Attributes`.
    """
    errors = np.array(errors, float, ndmin=3)
    status = np.broadcast_to(np.int8(Status.DONE) if status is None else np.array(status, np.int8), errors.shape)
    settings = settings or [{"algorithm": "hmm", "ne": k + 1} for k in range(errors.shape[1])]
    labels = [" ".join(v if k == "algorithm" else f"{k}={show(v)}" for k, v in s.items()) for s in settings]
    entries = {
        "scenario": [
            Entry(f"key{s}", f"p{s} random", {"population": f"p{s}", "mask": "random", **(scenario or {})})
            for s in range(len(errors))
        ],
        "setting": [
            Entry(f"key{k}", label, {**DEFAULTS[given["algorithm"]], **given})
            for k, (label, given) in enumerate(zip(labels, settings, strict=True))
        ],
    }
    coordinates = {"replicate": np.arange(errors.shape[2])}
    for dimension, own in entries.items():
        real = schema.axis_coordinates(dimension, own, defaultdict(str))
        coordinates |= {name: (dimension, coordinate.values) for name, coordinate in real.items()}
    of_the_store = {
        "format_version": FORMAT_VERSION,
        "layout": "",
        "metadata_checksum": "",
    }
    failed, done = status == Status.FAILED, status == Status.DONE
    return xr.Dataset(
        {
            "status": (DIMENSIONS, status),
            "genotype_error": (DIMENSIONS, np.where(done, errors, np.nan), {"units": "fraction"}),
            "cpu_seconds": (DIMENSIONS, np.where(done, np.reshape(cpu, (-1, 1)), np.nan)),
            "message": (DIMENSIONS, np.where(failed, "it broke", "")),
            "log": (DIMENSIONS, np.where(failed, "logs/broke.log", "")),
        },
        coordinates,
        attrs={**of_the_store, "shape": list(errors.shape), **replace(USUAL, **attributes).stored()},
    )


def raced(errors, settings=None, *, tolerance=0.02):
    """What a race would store, if `errors` are what its tasks give."""
    errors = np.array(errors, float, ndmin=3)
    _, n_settings, ceiling = errors.shape
    races = [
        advance(Race.start(n_settings, ceiling), Scores(own), np.ones(own.shape, bool), tolerance) for own in errors
    ]
    wanted = np.array([[race.wanted(k) for k in range(n_settings)] for race in races])
    status = np.where(np.arange(ceiling) < wanted[..., None], Status.DONE, Status.NOT_NEEDED)
    return made_up(errors, settings, status=status, race=True, tolerance=tolerance)


def simulated(truth, campaigns, replicates, seed):
    """Errors around known means. As in real data, a replicate's mask moves all settings far more than they differ."""
    rng = np.random.default_rng(seed)
    masks = rng.normal(0, 0.1, (campaigns, 1, replicates))
    return truth[:, None] + truth.min() * (masks + rng.normal(0, 0.02, (campaigns, len(truth), replicates)))


def covered(comparison, truth):
    """The shares of scenarios in which every difference's interval holds, and the quoted one of the best's error."""
    best = truth[(comparison["verdict"].values == "best").argmax(axis=1)]
    differences = truth - best[:, None]
    holds = (comparison["difference_low"] <= differences) & (differences <= comparison["difference_high"])
    name = "fresh_error" if comparison["fresh_replicates"].all() else "best_error"
    own = (comparison[f"{name}_low"] <= best) & (best <= comparison[f"{name}_high"])
    return float(holds.all("setting").mean()), float(own.mean())


def declared_different(comparison):
    """The share of scenarios in which any interval excludes zero."""
    return float(((comparison["difference_low"] > 0) | (comparison["difference_high"] < 0)).any("setting").mean())
