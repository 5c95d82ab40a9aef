"""Hiding known calls, imputing them with the user's setting, and noting which come back wrong.

The targets' own calls show how hard the targets are, but only at their chip's markers, and across wider gaps than the
chip has. So some samples of the panel are cut down to the chip too. These **stand-ins** show the errors at the others.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.dimensions import along, as_slice, cut, join
from ....storage.genotypes import FEWEST_TYPED, MISSING, unphased_genotype
from ....storage.inbreeding import genotype_tallies
from ....storage.pedigrees.pedigree import UNKNOWN
from ...contract.observed import Estimate, Observed
from ...imputation.stages import Stage
from ..repeated import first_copies
from .clues import NOT_IMPUTED, encode, genotype_shares, shares_of
from .effort import FOLDS, MOST_STAND_INS, PANEL_PER_STAND_IN, LiftingEffort
from .shared_gaps import gaps_to_copy, pair_markers, scarcity_in_panel

Impute = Callable[[Observed], Estimate]
Lift = Callable[[Observed], Iterable[Stage]]  # takes targets on any chips

STAND_IN = -1
HOSTS = 0.15  # the share of a panel's markers to which a trial copies gaps
FLANK = 60  # markers of the chip that are kept on each side of a stretch, so that its ends impute as they would


@dataclass(frozen=True)
class Hidden:
    """Calls that were hidden and imputed."""

    marker: Annotated[NDArray[np.int32], along("calls")]
    sample: Annotated[NDArray[np.int32], along("calls")]  # among the targets, or STAND_IN
    code: Annotated[NDArray[np.uint16], along("calls")]  # of its clues
    wrong: Annotated[NDArray[np.bool_], along("calls")]
    unusual: Annotated[NDArray[np.bool_], along("calls")]  # the marker's commonest genotype would have been wrong
    gain: Annotated[NDArray[np.float16], along("calls")]  # the mean genotype's squared error, less the dosage's
    copied: Annotated[NDArray[np.int8], along("calls")]  # the scarcity of another marker that it imitates, or 0


_DTYPES = np.int32, np.int32, np.uint16, bool, bool, np.float16, np.int8
NOTHING_HIDDEN = Hidden(*(np.empty(0, dtype) for dtype in _DTYPES))


class Place(NamedTuple):
    """Where a window lies on its chromosome."""

    rows: NDArray[np.intp]
    n_markers: int  # of the chromosome


def try_filling(
    observed: Observed, scarcity: NDArray[np.int8], impute: Impute, rate: float, rng: np.random.Generator
) -> tuple[Hidden, Estimate]:
    """Hide this share of the known calls, where there is no panel. The estimate has them back as they were.

    `scarcity` grades the markers that have shared gaps.
    """
    hide = rng.random(observed.calls.shape, np.float32) < rate
    hide[scarcity > 1] = False  # its few calls are needed, and their errors would count against it twice
    missing, copied = observed.calls == MISSING, np.zeros_like(scarcity)
    n_hosts = min(int(np.count_nonzero(scarcity)), max(round(rate * len(missing)), 1))
    hosts, models = pair_markers(missing, scarcity == 0, scarcity, n_hosts, rng)
    hide[hosts], copied[hosts] = gaps_to_copy(missing, models, missing[hosts]), scarcity[models]
    hide = hide[:, first_copies(observed)]  # or one copy would show what another hides
    shown = replace(observed, calls=np.where(hide, np.int8(MISSING), observed.calls))
    estimate = impute(shown)
    hidden = _scored(shown, estimate, observed.calls, genotype_shares(shown.calls))
    hidden = replace(hidden, copied=copied[hidden.marker])

    calls, haplotypes = estimate.calls.copy(), estimate.haplotypes
    changed = np.nonzero((calls != observed.calls) & (observed.calls != MISSING))
    calls[changed] = observed.calls[changed]
    if haplotypes is not None:
        haplotypes = haplotypes.copy()
        haplotypes[changed] = unphased_genotype(calls[changed])
    return hidden, replace(estimate, calls=calls, haplotypes=haplotypes)


def try_lifting(
    observed: Observed,
    reference: NDArray[np.int8],
    lift: Lift,
    effort: LiftingEffort,
    rng: np.random.Generator,
    place: Place | None = None,
) -> dict[int, Hidden]:
    """Run the trials, each with other hidden markers and other stand-ins. Returns what they hid, for each chip.

    `reference` has the panel's (markers, samples) allele counts as they were genotyped. All chips are lifted again,
    or those that join the panel would bring back the stand-ins' haplotypes. A chip's samples are numbered from 0.
    With a window's `place`, a trial takes its share of the chromosome, of which the window may hold much or none.
    """
    assert observed.chip_index is not None and observed.chip_typed is not None
    members = {chip: np.flatnonzero(observed.chip_index == chip) for chip in np.unique(observed.chip_index).tolist()}
    candidates = _likest_first(observed, rng.permutation(reference.shape[1]))
    place = place or Place(np.arange(len(reference)), len(reference))
    found = {chip: [NOTHING_HIDDEN] for chip in members}
    for trial, fold in enumerate(rng.permutation(FOLDS)[: effort.trials].tolist()):
        drawn = [rng.permutation(own)[: effort.of_chip(len(own))] for own in members.values()]
        targets = np.sort(np.concatenate(drawn))
        stand_ins = np.roll(candidates, -trial * effort.stand_ins)[: effort.stand_ins]
        their_chips = np.resize(np.roll(list(members), trial), len(stand_ins))
        stretch = _stretch(place.n_markers, effort.share, rng)[place.rows]
        if not (stretch & observed.counted).any():
            continue
        rows = _with_flanks(stretch, observed.chip_typed[:, list(members)])

        run, staying = as_slice(rows), np.delete(np.arange(reference.shape[1]), stand_ins)
        their_calls = reference.take(stand_ins, axis=1)[run]
        whole = _with_stand_ins(cut(observed, variants=run, samples=targets), their_calls, stand_ins, their_chips)
        shown, copied = _without_fold(whole, fold), np.zeros(len(rows), np.int8)
        if effort.copies_gaps:
            counts = reference.take(staying, axis=1)
            shown, counts, copied = _with_copied_gaps(shown, counts[run], counts, rng)
            shares = genotype_shares(counts)
        else:
            shares = shares_of(genotype_tallies(reference)[run] - genotype_tallies(their_calls))
        is_scored = stretch[rows] & (copied > 0 if effort.copies_gaps else True)
        for stage in lift(shown):
            hidden = _scored(stage.observed, stage.estimate, whole.calls[:, stage.samples], shares)
            hidden = cut(replace(hidden, copied=copied[hidden.marker]), calls=is_scored[hidden.marker])
            whose = np.full(len(stage.samples), STAND_IN, np.int32)
            is_target = stage.samples < len(targets)
            whose[is_target] = np.searchsorted(members[stage.chip], targets[stage.samples[is_target]])
            marker = rows.astype(np.int32)[hidden.marker]
            found[stage.chip].append(replace(hidden, marker=marker, sample=whose[hidden.sample]))
    return {chip: join(own, "calls") for chip, own in found.items()}


def try_guessing(reference: Observed, guess: Impute) -> Hidden:
    """Hide all calls of some reference samples, which stand in for those that have no call on the chromosome."""
    n = min(reference.calls.shape[1] // PANEL_PER_STAND_IN + 1, MOST_STAND_INS)
    calls = reference.calls.copy()
    calls[:, np.linspace(0, calls.shape[1] - 1, n).astype(int)] = MISSING
    shown = replace(reference, calls=calls)
    hidden = _scored(shown, guess(shown), reference.calls, genotype_shares(calls))
    return replace(hidden, sample=np.full_like(hidden.sample, STAND_IN))


def _likest_first(observed: Observed, panel: NDArray[np.intp]) -> NDArray[np.intp]:
    """Order the panel's samples as stand-ins. Last come the targets' nearest ancestors, whose loss they would feel."""
    if observed.pedigree is None or observed.panel_pedigree_row is None:
        return panel
    rows, young = observed.panel_pedigree_row[panel], np.asarray(observed.pedigree_row)
    is_needed = np.zeros(len(panel), bool)
    while len(young):
        parents = np.setdiff1d(observed.pedigree[young], [UNKNOWN])
        is_needed |= np.isin(rows, parents)
        young = np.setdiff1d(parents, rows)
    return panel[np.argsort(is_needed, kind="stable")]


def _with_copied_gaps(
    shown: Observed, counts: NDArray[np.int8], whole_chromosome: NDArray[np.int8], rng: np.random.Generator
) -> tuple[Observed, NDArray[np.int8], NDArray[np.int8]]:
    """Give some markers of a trial's panel the gaps of the scarce ones on the `whole_chromosome`.

    Returns what is shown, the panel's allele `counts` with those gaps, and the scarcity that each marker imitates.
    """
    assert shown.panel is not None
    missing = whole_chromosome == MISSING
    scarcity = scarcity_in_panel(missing)
    hosts, models = pair_markers(counts == MISSING, ~shown.typed, scarcity, round(HOSTS * len(counts)), rng)
    gaps, copied = np.zeros(counts.shape, bool), np.zeros(len(counts), np.int8)
    gaps[hosts], copied[hosts] = gaps_to_copy(missing, models, counts[hosts] == MISSING), scarcity[models]
    panel = np.where(gaps[..., None], np.int8(MISSING), shown.panel)
    phased = None if shown.panel_phased is None else shown.panel_phased & ~gaps
    return replace(shown, panel=panel, panel_phased=phased), np.where(gaps, np.int8(MISSING), counts), copied


def _stretch(n_markers: int, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Pick a stretch with this share of the markers. It wraps round, so that a chromosome's ends get their due."""
    return np.roll(np.arange(n_markers) < max(share * n_markers, 1), rng.integers(n_markers))


def _with_flanks(stretch: NDArray[np.bool_], typed: NDArray[np.bool_]) -> NDArray[np.intp]:
    """List the markers of a stretch, and those that flank it on each of the (markers, chips)."""
    kept = stretch.copy()
    for chip in map(np.flatnonzero, typed.T):
        for edge in np.searchsorted(chip, np.flatnonzero(np.diff(stretch)) + 1):
            kept[chip[max(edge - FLANK, 0) : edge + FLANK]] = True
    return np.flatnonzero(kept)


def _with_stand_ins(
    observed: Observed, calls: NDArray[np.int8], stand_ins: NDArray[np.intp], chips: NDArray[np.intp]
) -> Observed:
    """Move the stand-ins from the panel to the targets, on these chips. Their `calls` are not yet hidden."""
    assert observed.chip_index is not None and observed.panel is not None
    ploidy, n_targets = observed.ploidy, observed.calls.shape[1]
    if ploidy is not None and observed.panel_ploidy is not None:
        ploidy = np.hstack([ploidy, observed.panel_ploidy[:, stand_ins]])
    truth = np.hstack([observed.calls, calls])
    chip_index = np.append(observed.chip_index, chips).astype(np.int32)
    rows = (
        None
        if observed.pedigree is None
        else observed.pedigree_rows[np.append(np.arange(n_targets), n_targets + stand_ins)]
    )
    smaller = cut(observed, panel_samples=np.delete(np.arange(observed.panel.shape[1]), stand_ins))
    return replace(smaller, calls=truth, chip_index=chip_index, ploidy=ploidy, pedigree_row=rows)


def _without_fold(observed: Observed, fold: int) -> Observed:
    """Take a fold of the markers off each chip that can spare it, and hide all calls that are off their chip."""
    assert observed.chip_typed is not None
    chip_typed = observed.chip_typed.copy()
    for typed in chip_typed.T:
        hidden = np.flatnonzero(typed)[fold::FOLDS]
        if np.count_nonzero(typed) - len(hidden) >= FEWEST_TYPED:
            typed[hidden] = False
    calls = np.where(chip_typed[:, observed.chip_index], observed.calls, np.int8(MISSING))
    return replace(observed, calls=calls, typed=chip_typed.any(axis=1), chip_typed=chip_typed)


def _scored(shown: Observed, estimate: Estimate, truth: NDArray[np.int8], shares: NDArray[np.float64]) -> Hidden:
    """List the calls that were imputed and whose truth is known. `shares` are the reference's `genotype_shares`."""
    codes = encode(shown, estimate, shares)
    marker, sample = np.nonzero((codes != NOT_IMPUTED) & (truth != MISSING) & shown.counted[:, None])
    true, mean = truth[marker, sample], (shares @ np.arange(3)).astype(np.float32)
    gain = (mean[marker] - true) ** 2 - (estimate.dosage[marker, sample] - true) ** 2
    return Hidden(
        marker.astype(np.int32),
        sample.astype(np.int32),
        codes[marker, sample],
        wrong=estimate.calls[marker, sample] != true,
        unusual=shares.argmax(axis=1)[marker] != true,
        gain=gain.astype(np.float16),
        copied=np.zeros(len(marker), np.int8),
    )
