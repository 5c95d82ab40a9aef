"""One association task as a Dataset: the simulated loci, and what the scan found at each marker."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from ...contract.population import Population
from ..labelling import described, with_marker_names
from .masks import Answer, Visible
from .scan import Scan

_MEANINGS = {
    "truth": "the true effect of one copy of the counted allele; 0 where there is no locus",
    "effect": "the estimated effect; NaN where the marker was not tested",
    "standard_error": "of that estimate",
    "p": "the test's p-value",
    "significant": "p is under the scenario's threshold",
    "unlinked": "the marker is linked to no locus, so a find there is false",
    "tags": "a find at this marker counts for this locus",
    "loci": "the simulated loci, as rows of the truth store",
}


def replay(population: Population, parts: Iterable[tuple[Visible, Answer, Scan]]) -> xr.Dataset:
    """Lay the one part, which is the genome, out along the markers."""
    ((_, answer, scan),) = parts
    rows = np.r_[*population.spans().values()]
    truth, tags = np.zeros(len(rows)), np.zeros((len(rows), len(answer.loci)), bool)
    truth[answer.loci] = answer.effects
    for locus, markers in enumerate(answer.tags):
        tags[markers, locus] = True
    found = {name: np.full(len(rows), np.nan) for name in ("effect", "standard_error", "p")}
    for name, values in found.items():
        values[scan.markers.rows] = getattr(scan, name)
    by_marker = {"truth": truth, **found, "significant": found["p"] < answer.threshold, "unlinked": answer.null}
    variables = {name: ("variants", values) for name, values in by_marker.items()}
    whole = xr.Dataset(
        {**variables, "tags": (("variants", "loci"), tags)}, {"variants": rows, "loci": rows[answer.loci]}
    )
    return described(with_marker_names(whole, population.truth), _MEANINGS)
