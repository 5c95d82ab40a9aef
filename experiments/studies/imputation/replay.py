"""One imputation task as a Dataset: what was true, what was hidden, and what came back."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import xarray as xr

from ...contract.observed import Estimate, Observed
from ...contract.population import Population
from ..labelling import CALLS, described, with_marker_names, with_sample_names, within_limit
from .answer import Answer

Part = tuple[Observed, Answer, Estimate]

_MEANINGS = {
    "truth": "true copies of the counted allele; -1 where unknown",
    "mask": "the call was hidden, and is scored",
    "observed": "what the algorithm was shown; -1 where nothing was",
    "calls": "what the algorithm called; -1 where it gave no answer",
    "dosage": "the copies that the algorithm expected",
    "wrong": "the call is scored, and is not the true one",
    "reads": "the reads of either allele that were shown; -1 for a call that was given as a fact",
    "haplotypes": "the alleles as the algorithm phased them",
    "true_phase": "which haplotype, 1 or 2, has a heterozygote's counted allele; 0 where that is unknown",
    "turn": "the run of the algorithm that had this sample, where groups are left out in turn",
}


def replay(population: Population, parts: Iterable[Part]) -> xr.Dataset:
    """Lay the parts out along the markers, and the turns of a scenario with several along the samples."""
    turns: list[xr.Dataset] = []
    sized = ((part, part[1].calls.size) for part in parts)
    for _, own in groupby(within_limit(sized), key=lambda part: part[1].targets.tobytes()):
        turn = xr.concat(list(_pieces(population, own)), "variants", data_vars="minimal", coords="minimal")
        turns.append(turn.assign_coords(turn=("samples", np.full(turn.sizes["samples"], len(turns)))))
    whole = xr.concat(turns, "samples", data_vars="minimal", coords="minimal", join="exact")
    whole = with_marker_names(whole, population.truth)
    return described(whole.assign(wrong=whole["mask"] & (whole["calls"] != whole["truth"])), _MEANINGS)


def _pieces(population: Population, parts: Iterable[Part]) -> Iterator[xr.Dataset]:
    for observed, answer, estimate in parts:
        variables = {
            "truth": (CALLS, answer.calls),
            "mask": (CALLS, answer.hidden),
            "observed": (CALLS, observed.calls),
            "calls": (CALLS, estimate.calls),
            "dosage": (CALLS, estimate.dosage),
        }
        if observed.reads is not None:
            variables["reads"] = (*CALLS, "alleles"), observed.reads
        if estimate.haplotypes is not None:
            variables["haplotypes"] = (*CALLS, "ploidy"), estimate.haplotypes
        if answer.phase is not None:
            variables["true_phase"] = CALLS, answer.phase
        piece = xr.Dataset(variables, {"variants": np.r_[answer.markers]}).isel(variants=observed.counted)
        yield with_sample_names(piece, population.truth, answer.targets)
