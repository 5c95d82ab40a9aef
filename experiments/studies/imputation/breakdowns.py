"""Where one setting's errors are in one scenario: tables from the sums of an imputation study.

Each function takes a population's sums, with one scenario and one setting selected.
docs/reference/scores.md has the columns.
"""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ....storage.results.reading import open_results
from ....storage.truths.store import is_truth
from ....storage.truths.truth import Truth, read_array, read_truth
from ...populations.ld import read_linkage

CRITICAL = 0.1  # a marker with more error is critical (Pook et al. 2020)
FEWEST_CALLS = 20  # hidden at a marker, for that verdict

Table: TypeAlias = Any  # a pandas DataFrame


def is_stored_imputation(results: xr.Dataset) -> bool:
    return results.attrs["study"] == "imputation" and "source" in results.encoding


def open_sums(results: xr.Dataset, population: str) -> xr.Dataset:
    return open_results(results.encoding["source"], population=population)


def find_truth(results: xr.Dataset, population: str) -> Truth | None:
    """None where the results have been copied without their truths."""
    path = Path(results.encoding["source"]).parent / "truths" / f"{population}.zarr"
    return read_truth(path) if is_truth(path) else None


def ratio(above: Any, below: Any) -> NDArray[np.float64]:
    """NaN where there is nothing below."""
    return np.asarray(above) / np.where(np.asarray(below) > 0, below, np.nan)


def is_critical(hidden: Any, wrong: Any) -> NDArray[np.bool_]:
    return (np.asarray(hidden) >= FEWEST_CALLS) & (ratio(wrong, hidden) > CRITICAL)


def by_marker(sums: xr.Dataset) -> Table:
    """Of the chromosomes on which anything was hidden."""
    chromosome = sums["variant_chromosome"].values.astype(object)
    scored = pd.Index(chromosome).isin(pd.unique(chromosome[sums["marker_sums"].values[0] > 0]))
    sums, chromosome = sums.isel(variants=scored), chromosome[scored]
    hidden, wrong = sums["marker_sums"].values
    return pd.DataFrame(
        {
            "marker": sums["variant_id"].values.astype(object),
            "chromosome": chromosome,
            "position": sums["variant_position"].values,
            "hidden": hidden,
            "wrong": wrong,
            "error": ratio(wrong, hidden),
            "smoothed_error": smoothed(chromosome, hidden, wrong),
        }
    )


def critical_markers(sums: xr.Dataset) -> Table:
    table = by_marker(sums)
    return table[is_critical(table["hidden"], table["wrong"])]


def unjudged(sums: xr.Dataset) -> str:
    """Why a short list of critical markers may mean little, or ""."""
    hidden = sums["marker_sums"].values[0]
    few, scored = np.count_nonzero((hidden > 0) & (hidden < FEWEST_CALLS)), np.count_nonzero(hidden)
    if not few:
        return ""
    return (
        f"{few:,} of the {scored:,} scored markers have under {FEWEST_CALLS} hidden calls and are not judged; "
        "more replicates bring them in"
    )


def bandwidth(markers: int) -> int:
    """Of the smoothing, in markers. The share is the paper's: 3,000 of 501,124."""
    return max(10, round(0.006 * markers))


def smoothed(chromosome: NDArray, hidden: NDArray, wrong: NDArray) -> NDArray[np.float64]:
    """The Nadaraya-Watson mean of the hidden calls' errors, with a Gaussian kernel over marker numbers."""
    if not len(hidden):
        return np.zeros(0)
    width = bandwidth(len(hidden))
    block = max(1, width // 20)  # pooling so few neighbours first saves most of the work, and hardly shows
    pieces = []
    for own in np.split(
        np.array([wrong, hidden], float), 1 + np.flatnonzero(chromosome[1:] != chromosome[:-1]), axis=1
    ):
        pooled = np.add.reduceat(own, np.arange(0, own.shape[1], block), axis=1)
        pieces.append(ratio(*gaussian_filter1d(pooled, width / block, mode="constant")).repeat(block)[: own.shape[1]])
    return np.concatenate(pieces)


def by_sample(sums: xr.Dataset) -> Table:
    hidden, wrong = sums["sample_sums"].values
    names = sums["sample_id"].values.astype(object)
    return pd.DataFrame({"sample": names, "hidden": hidden, "wrong": wrong, "error": ratio(wrong, hidden)})


def by_frequency(sums: xr.Dataset) -> Table:
    """An allele's error counts the copies that are truly that allele, as in Figure 2 of Pook et al. (2020)."""
    n, wrong, minor_wrong, major_wrong, x, xx, *millionths = sums["maf_sums"].values.astype(float)
    y, yy, xy = np.array(millionths) / 1e6
    edges = sums["maf"].values
    x_spread, y_spread = n * xx - x * x, n * yy - y * y
    r2 = np.where(y_spread > 1e-6 * n * n, ratio((n * xy - x * y) ** 2, x_spread * y_spread), 0)
    return pd.DataFrame(
        {
            "maf_above": [0, *edges[:-1]],
            "maf_up_to": edges,
            "hidden": n.astype(np.int64),
            "genotype_error": ratio(wrong, n),
            "minor_allele_error": ratio(minor_wrong, x),
            "major_allele_error": ratio(major_wrong, 2 * n - x),
            "dosage_r2": np.where(x_spread > 0, r2, np.nan),
        }
    )


def by_own_r2(sums: xr.Dataset) -> Table:
    """Each class of the algorithm's estimated r2, and what a cut-off at the class's lower edge removes."""
    markers, hidden, wrong, monomorphic = own = sums["r2_sums"].values
    below = own.cumsum(axis=1) - own
    above = own.sum(axis=1, keepdims=True) - below
    return pd.DataFrame(
        {
            "r2_from": sums["r2"].values,
            "markers": markers,
            "monomorphic_markers": monomorphic,
            "error": ratio(wrong, hidden),
            "markers_removed": ratio(below[0], markers.sum()),
            "errors_removed": ratio(below[2], wrong.sum()),
            "error_of_removed": ratio(below[2], below[1]),
            "error_of_kept": ratio(above[2], above[1]),
        }
    )


def by_local_ld(sums: xr.Dataset, truth: Truth | None) -> Table | None:
    """By each marker's mean r2 with its neighbours, in ten equal classes. None if the truth is gone or changed."""
    if truth is None or not np.array_equal(read_array(truth, "variant_position"), sums["variant_position"]):
        return None
    local = read_linkage(truth).local
    hidden, wrong = sums["marker_sums"].values
    known = np.flatnonzero(~np.isnan(local) & (hidden > 0))
    tenths = [own for own in np.array_split(known[np.argsort(local[known], kind="stable")], 10) if len(own)]
    rows = [(local[own].mean(), len(own), wrong[own].sum() / hidden[own].sum()) for own in tenths]
    return pd.DataFrame(rows, columns=["local_r2", "markers", "error"]) if rows else None
