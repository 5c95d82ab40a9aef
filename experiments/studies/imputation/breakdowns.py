"""Where one setting's errors are in one scenario: tables from the sums of an imputation study.

Each function takes a population's sums, with one scenario and one setting selected.
docs/reference/scores.md has the columns.
"""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d

from ....storage.pedigrees.pedigree import UNKNOWN
from ....storage.results.reading import open_results, source_of
from ....storage.truths.truth import Truth, read_array
from ...designs.generations import ROLES, DenseParents
from ...populations.ld import read_linkage
from ...report.presentation import Frame

CRITICAL = 0.1  # a marker with more error is critical (Pook et al. 2020)
FEWEST_CALLS = 20  # hidden at a marker, for that verdict
LD_CLASSES = 10


def open_sums(results: xr.Dataset, population: str) -> xr.Dataset:
    """Open a population's sums, in the store that the results came from."""
    return open_results(source_of(results), population=population)


def by_count(sums: xr.DataArray) -> dict[str, NDArray[np.int64]]:
    """Read an array of sums, and split it by the names of its counts, such as "hidden" and "wrong"."""
    (dimension,) = (name for name in sums.dims if str(name).endswith("count"))
    return dict(zip(sums[dimension].values.tolist(), sums.transpose(dimension, ...).values, strict=True))


def hidden_and_wrong(sums: xr.DataArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Read the hidden calls and the wrong ones from an array of sums."""
    counts = by_count(sums)
    return counts["hidden"], counts["wrong"]


def ratio(above: ArrayLike, below: ArrayLike) -> NDArray[np.float64]:
    """Divide, with NaN where there is nothing below."""
    return np.asarray(above) / np.where(np.asarray(below) > 0, below, np.nan)


def is_critical(hidden: ArrayLike, wrong: ArrayLike) -> NDArray[np.bool_]:
    """Mark the markers whose error is over `CRITICAL`, among those with enough hidden calls to tell."""
    return (np.asarray(hidden) >= FEWEST_CALLS) & (ratio(wrong, hidden) > CRITICAL)


def by_marker(sums: xr.Dataset) -> Frame:
    """Tabulate each marker's error, on the chromosomes on which anything was hidden."""
    hidden, wrong = hidden_and_wrong(sums["marker_sums"])
    chromosome = sums["variant_chromosome"].values.astype(object)
    scored = pd.Index(chromosome).isin(pd.unique(chromosome[hidden > 0]))
    chromosome, hidden, wrong = chromosome[scored], hidden[scored], wrong[scored]
    return pd.DataFrame(
        {
            "marker": sums["variant_id"].values[scored].astype(object),
            "chromosome": chromosome,
            "position": sums["variant_position"].values[scored],
            "hidden": hidden,
            "wrong": wrong,
            "error": ratio(wrong, hidden),
            "smoothed_error": smoothed(chromosome, hidden, wrong),
        }
    )


def critical_markers(sums: xr.Dataset) -> Frame:
    """Keep the rows of `by_marker` that are critical."""
    table = by_marker(sums)
    return table[is_critical(table["hidden"], table["wrong"])]


def unjudged(sums: xr.Dataset) -> str:
    """Say why a short list of critical markers may mean little, or return ""."""
    hidden, _ = hidden_and_wrong(sums["marker_sums"])
    few, scored = np.count_nonzero((hidden > 0) & (hidden < FEWEST_CALLS)), np.count_nonzero(hidden)
    if not few:
        return ""
    return (
        f"{few:,} of the {scored:,} scored markers have under {FEWEST_CALLS} hidden calls and are not judged; "
        "more replicates bring them in"
    )


def bandwidth(markers: int) -> int:
    """Choose the smoothing's width, in markers. The share is that of Pook et al. (2020): 3,000 of 501,124."""
    return max(10, round(0.006 * markers))


def smoothed(chromosome: NDArray, hidden: NDArray, wrong: NDArray) -> NDArray[np.float64]:
    """Smooth the markers' errors within each chromosome: a Nadaraya-Watson mean, with a Gaussian kernel."""
    if not len(hidden):
        return np.zeros(0)
    width = bandwidth(len(hidden))
    block = max(1, width // 20)  # pooling so few neighbours first saves most of the work, and hardly shows
    starts = 1 + np.flatnonzero(chromosome[1:] != chromosome[:-1])
    pieces = []
    for counts in np.split(np.array([wrong, hidden], float), starts, axis=1):
        n_markers = counts.shape[1]
        pooled = np.add.reduceat(counts, np.arange(0, n_markers, block), axis=1)
        smooth_wrong, smooth_hidden = gaussian_filter1d(pooled, width / block, mode="constant")
        pieces.append(ratio(smooth_wrong, smooth_hidden).repeat(block)[:n_markers])
    return np.concatenate(pieces)


def by_sample(sums: xr.Dataset) -> Frame:
    """Tabulate each sample's error."""
    hidden, wrong = hidden_and_wrong(sums["sample_sums"])
    names = sums["sample_id"].values.astype(object)
    return pd.DataFrame({"sample": names, "hidden": hidden, "wrong": wrong, "error": ratio(wrong, hidden)})


def by_relatives(sums: xr.Dataset, truth: Truth | None, dense_parents: DenseParents | None) -> Frame | None:
    """Tabulate the error by which of a sample's parents are typed, and whether any of its offspring is.

    Parents that the scenario's `dense_parents` withholds count as untyped. Returns None without a pedigree.
    """
    if truth is None or truth.pedigree is None or list(truth.samples) != sums["sample_id"].values.tolist():
        return None
    parents = truth.pedigree.typed_parents
    has_sire, has_dam = ((parents != UNKNOWN) & ROLES[dense_parents or "both"]).T
    table = by_sample(sums).assign(
        parents=pd.Categorical.from_codes(2 * ~has_sire + ~has_dam, pd.Index(ROLES)),
        offspring=np.where(np.isin(np.arange(len(parents)), parents), "some", "none"),
    )
    groups = table[table["hidden"] > 0].groupby(["parents", "offspring"], observed=True)
    table = groups.agg(samples=("sample", "size"), hidden=("hidden", "sum"), wrong=("wrong", "sum")).reset_index()
    return table.assign(parents=table["parents"].astype(str), error=ratio(table["wrong"], table["hidden"]))


def by_frequency(sums: xr.Dataset) -> Frame:
    """Tabulate the errors by class of minor allele frequency.

    An allele's error counts the copies that are truly that allele, as in Figure 2 of Pook et al. (2020).
    """
    counts = by_count(sums["maf_sums"].astype(float))
    # x is a call's true number of minor alleles, and y its dosage of them.
    n, x, xx = counts["hidden"], counts["x"], counts["xx"]
    y, yy, xy = (counts[f"{name}_millionths"] / 1e6 for name in ("y", "yy", "xy"))
    x_spread, y_spread = n * xx - x * x, n * yy - y * y
    r2 = np.where(y_spread > 1e-6 * n * n, ratio((n * xy - x * y) ** 2, x_spread * y_spread), 0)
    edges = sums["maf"].values
    return pd.DataFrame(
        {
            "maf_above": [0, *edges[:-1]],
            "maf_up_to": edges,
            "hidden": n.astype(np.int64),
            "genotype_error": ratio(counts["wrong"], n),
            "minor_allele_error": ratio(counts["minor_wrong"], x),
            "major_allele_error": ratio(counts["major_wrong"], 2 * n - x),
            "dosage_r2": np.where(x_spread > 0, r2, np.nan),
        }
    )


def by_own_r2(sums: xr.Dataset) -> Frame:
    """Tabulate each class of the algorithm's estimated r2, and what a cut-off at the class's lower edge removes."""
    counts = by_count(sums["r2_sums"])
    removed = {name: values.cumsum() - values for name, values in counts.items()}
    kept = {name: values.sum() - removed[name] for name, values in counts.items()}
    return pd.DataFrame(
        {
            "r2_from": sums["r2"].values,
            "markers": counts["markers"],
            "monomorphic_markers": counts["monomorphic_markers"],
            "error": ratio(counts["wrong"], counts["hidden"]),
            "markers_removed": ratio(removed["markers"], counts["markers"].sum()),
            "errors_removed": ratio(removed["wrong"], counts["wrong"].sum()),
            "error_of_removed": ratio(removed["wrong"], removed["hidden"]),
            "error_of_kept": ratio(kept["wrong"], kept["hidden"]),
        }
    )


def by_local_ld(sums: xr.Dataset, truth: Truth | None) -> Frame | None:
    """Tabulate the error by each marker's mean r2 with its neighbours, in classes of equal size.

    Returns None if the truth is gone or has changed.
    """
    if truth is None or not np.array_equal(read_array(truth, "variant_position"), sums["variant_position"]):
        return None
    local = read_linkage(truth).local
    hidden, wrong = hidden_and_wrong(sums["marker_sums"])
    known = np.flatnonzero(~np.isnan(local) & (hidden > 0))
    in_order = known[np.argsort(local[known], kind="stable")]
    classes = [markers for markers in np.array_split(in_order, LD_CLASSES) if len(markers)]
    rows = [(local[markers].mean(), len(markers), wrong[markers].sum() / hidden[markers].sum()) for markers in classes]
    return pd.DataFrame(rows, columns=["local_r2", "markers", "error"]) if rows else None
