"""Results stores with one score, in which a result's value reveals which task it belongs to."""

import warnings

import numpy as np
import xarray as xr

from imputesweep.storage.results.archive import arrange
from imputesweep.storage.results.commit import commit
from imputesweep.storage.results.layout import Entry, Layout, Result, Status, Variable, add_sums
from imputesweep.storage.results.reading import already_summed


def layout(truth, ks, replicates, scenario="a", name="herd"):
    return Layout(
        scenarios=[Entry(scenario, scenario, {"population": name})],
        settings=[Entry(f"key{k}", f"k={k}", {"k": k}) for k in ks],
        replicates=replicates,
        variables={"error": Variable("error", "1")},
        descriptions={"population": "population", "k": "k"},
        truths={name: truth},
        counts=["hidden", "wrong"],
        attributes={},
    )


def sums_of(value):
    return {"marker_sums": np.full((2, 4), value), "sample_sums": np.full((2, 3), 1)}


def finish(store, wanted):
    """What a driver does: arrange the store, and commit every pending task. Returns how many there were."""
    results, sums = [], {}
    status = arrange(store, wanted)
    summed = already_summed(store)
    for s, k, r in np.argwhere(status == Status.PENDING).tolist():
        value = 100 * wanted.settings[k].values["k"] + r
        if value == 101:
            results.append(Result((s, k, r), Status.FAILED, message="broke: é", log="logs/x"))
        else:
            results.append(Result((s, k, r), Status.DONE, {"error": value}))
            if not summed[s, k, r]:
                add_sums(sums, (s, k), sums_of(value))
    if results:
        commit(store, results, sums)
    return len(results)


def assert_exact(store, ks, replicates, summed=None, name="herd"):
    def values(n):
        return np.array([[np.nan if (k, r) == (1, 1) else 100 * k + r for r in range(n)] for k in ks])

    with warnings.catch_warnings(action="error"):
        root, sums = (xr.open_zarr(store, group=group, chunks=None) for group in (None, f"populations/{name}"))
    np.testing.assert_array_equal(root["error"][0], values(replicates))
    np.testing.assert_array_equal(root["status"][0], np.where(np.isnan(values(replicates)), 2, 1))
    np.testing.assert_array_equal(root["message"][0].values, np.where(np.isnan(values(replicates)), "broke: é", ""))
    assert (np.nansum(values(summed or replicates), axis=1) == sums["marker_sums"][0].values.T).all()
    assert (np.isfinite(values(summed or replicates)).sum(axis=1) == sums["sample_sums"][0].values.T).all()
