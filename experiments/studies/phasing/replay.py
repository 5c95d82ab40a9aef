"""One phasing task as a Dataset: the true haplotypes, and those that came back."""

from collections.abc import Iterable

import xarray as xr

from ....storage.genotypes import allele_counts
from ...contract.observed import Estimate, Observed
from ...contract.population import Population
from ...phasing.pairs import Phased
from ..labelling import CALLS, described, with_marker_names, with_sample_names, within_limit
from .masks import Answer

Part = tuple[Observed, Answer, Estimate | Phased]

_ALLELES = (*CALLS, "ploidy")
_MEANINGS = {
    "truth": "the true alleles; -1 where unknown",
    "mask": "the call is heterozygous, and its phase was hidden and is scored",
    "observed": "the copies of the counted allele that the algorithm was shown; -1 where nothing was",
    "haplotypes": "the alleles as the algorithm phased them",
    "calls": "their copies of the counted allele",
    "part": "the chromosome or region, from 0; no switch is counted between two",
}


def replay(population: Population, parts: Iterable[Part]) -> xr.Dataset:
    """Lay the parts out along the markers. Markers and samples that were drawn for this replicate have no names."""
    sized = ((part, part[0].calls.size) for part in parts)
    pieces = [_piece(population, number, *part) for number, part in enumerate(within_limit(sized))]
    whole = xr.concat(pieces, "variants", data_vars="minimal", coords="minimal", join="exact")
    return described(with_marker_names(whole, population.truth) if "variants" in whole.coords else whole, _MEANINGS)


def _piece(
    population: Population, number: int, observed: Observed, answer: Answer, estimate: Estimate | Phased
) -> xr.Dataset:
    assert estimate.haplotypes is not None  # or the task could not have been scored
    variables = {
        "truth": (_ALLELES, answer.genotype),
        "mask": (CALLS, answer.hidden),
        "observed": (CALLS, observed.calls),
        "haplotypes": (_ALLELES, estimate.haplotypes),
        "calls": (CALLS, allele_counts(estimate.haplotypes)),
    }
    piece = xr.Dataset(variables, {"part": ("variants", [number] * len(observed.position))})
    if answer.rows is not None:
        piece = piece.assign_coords(variants=answer.rows)
    return piece if answer.samples is None else with_sample_names(piece, population.truth, answer.samples)
