"""The stretches in which a chromosome of the output is imputed and written: the whole of it, or its windows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import UNPLACED
from ..contract.windows import Load, Window, cut_into_sections
from ..imputation.stages import Imputing
from .herd import Herd
from .parts import OutputPart
from .rounds import DENSE, Round, plan_rounds
from .seams import NO_SEAM, seam_between


@dataclass(frozen=True)
class Stretch:
    """Some records of one chromosome, and who learns from whom there. Only those of its core are written."""

    part: OutputPart
    rounds: list[Round]  # as they were planned for the whole chromosome
    chip_of: NDArray[np.int32]  # (samples,) the chip that each is imputed as
    share_of_genome: float  # of the markers that are imputed, that of the chromosome
    share: float = 1.0  # and that of the core in the chromosome
    section: int = 0  # on the chromosome
    frame: NDArray[np.intp] | None = None  # the population's markers that all stretches of the section have
    # The `imputed_rows` that it shares with the stretch before and with that after, as `seam_between` lists them.
    seams: tuple[NDArray[np.intp], NDArray[np.intp]] = NO_SEAM, NO_SEAM
    panel: NDArray[np.intp] = field(default_factory=lambda: np.arange(0))  # the samples that serve sequenced ones


def stretches_of(herd: Herd, part: OutputPart, method: Imputing, genome: int) -> Iterator[Stretch]:
    """Plan a chromosome's rounds, and cut it if it is long. `genome` counts the markers that are imputed on all."""
    if not part.imputed:
        yield Stretch(part, [], herd.chips.of_sample, 0.0)
        return
    typed = herd.typed_in(part)
    chip_of = herd.imputed_as(typed)
    if herd.n_sequenced:
        whole = _of_sequenced(herd, part, typed, chip_of, len(typed) / genome)
        load = Load(len(typed), herd.n_sequenced, len(whole.panel), phases_panel=True, has_reads=True)
        chips = np.array([typed.sum(axis=0).argmax()])
    else:
        whole = Stretch(part, plan_rounds(typed, chip_of, len(herd.written)), chip_of, len(typed) / genome)
        load, chips = _load(herd, whole)
    if part.chromosome == UNPLACED or not (len(chips) and load.is_cut(lean=method.algorithm.lean)):
        yield whole
        return

    records = np.flatnonzero(part.truth_row >= 0)  # windows are cut along these, so that the output stays in order
    rank = np.argsort(part.imputed_rows)  # of each of those, among the `imputed_rows`
    sections = cut_into_sections(load, typed[rank][:, chips], lean=method.algorithm.lean)
    windows = [window for section in sections for window in section.windows]
    numbers = [number for number, section in enumerate(sections) for _ in section.windows]
    edges = [0, *(int(records[window.rows[window.in_core][0]]) for window in windows[1:]), len(part.truth_row)]
    seams = [NO_SEAM, *map(seam_between, windows, windows[1:]), NO_SEAM]
    for i, (window, number) in enumerate(zip(windows, numbers, strict=True)):
        stretch = _cut(whole, window, records, rank, range(edges[i], edges[i + 1]))
        ranks, frame = np.sort(rank[window.rows]), sections[number].frame
        yield replace(
            stretch,
            section=number,
            frame=None if frame is None else np.sort(part.truth_row[records[frame]]),
            seams=(np.searchsorted(ranks, rank[seams[i]]), np.searchsorted(ranks, rank[seams[i + 1]])),
        )


def _of_sequenced(
    herd: Herd, part: OutputPart, typed: NDArray[np.bool_], chip_of: NDArray[np.int32], share_of_genome: float
) -> Stretch:
    """Choose the panel of the sequenced samples. The rounds are only for those of its samples that are written."""
    n, sizes = herd.n_sequenced, typed.sum(axis=0)[chip_of[herd.n_sequenced :]]
    rounds = plan_rounds(typed, chip_of[n:], len(herd.written) - n) if len(herd.written) > n else []
    rounds = [
        replace(one, reference=n + one.reference, lifted=n + one.lifted, guessed=n + one.guessed) for one in rounds
    ]
    panel = n + np.flatnonzero(sizes >= DENSE * sizes.max(initial=0))
    return Stretch(part, rounds, chip_of, share_of_genome, panel=panel)


def _load(herd: Herd, whole: Stretch) -> tuple[Load, NDArray[np.int32]]:
    """Describe the work on a chromosome, and list the chips that need flanks."""
    truth, n_samples = herd.truth, len(whole.chip_of)
    is_lifted, is_reference = np.zeros((2, n_samples), bool)
    for one in whole.rounds:
        is_lifted[one.lifted] = is_reference[one.reference] = True
    is_ready = truth.phased and not truth.missing and not truth.karyotypes.impossible_calls([whole.part.chromosome])
    fills = not (is_ready and is_lifted.any()) or is_reference[: len(herd.written)].any()
    chips, n_markers = np.unique(whole.chip_of[is_lifted | (is_reference & fills)]), len(whole.part.imputed_rows)
    if not is_lifted.any():
        return Load(n_markers, n_samples), chips
    targets = int(np.count_nonzero(is_lifted | (np.arange(n_samples) < herd.n_targets)))
    return Load(n_markers, targets, max(n_samples - targets, 1), bool(fills), several_chips=len(chips) > 1), chips


def _cut(whole: Stretch, window: Window, records: NDArray[np.intp], rank: NDArray[np.intp], core: range) -> Stretch:
    """Keep the `core` of the records, and a window's flanks. The arrays are those of `stretches_of`."""
    kept = np.union1d(records[window.rows], core)
    part = whole.part.isel(kept)
    part = replace(part, markers=replace(part.markers, variant_in_core=(kept >= core.start) & (kept < core.stop)))
    order = np.argsort(rank[window.rows])
    rounds = [one.within(rank[window.rows][order], window.in_core[order]) for one in whole.rounds]
    share = np.count_nonzero(window.in_core) / len(records)
    return replace(whole, part=part, rounds=[one for one in rounds if one.taken.any()], share=float(share))
