"""The parts in which a mask hides a population: its chromosomes on the scenario's map, in windows where they are long.

A mask hides each marker by its place in the truth store. So every map and every cut is scored on the same calls.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ....storage.dimensions import cut, join
from ....storage.genotypes import FEWEST_TYPED, UNPLACED, Genotypes
from ....storage.reads import as_evidence, depths, sure_calls
from ...contract.population import Population
from ...contract.windows import Load, cut_into_sections
from ...designs.maps import Placing
from ...designs.splits import unpack
from .answer import Masked

Rows = slice | NDArray[np.intp]  # of the truth store
# Hides calls at some markers of one of the population's chromosomes, which are in the store's order.
Hide = Callable[[Genotypes, Rows], Masked]


@dataclass(frozen=True)
class Layout:
    """Which markers a scenario shows, and where."""

    placing: Placing
    load: Load  # on its longest chromosome
    markers: bytes = b""  # a bit for each of the truth store that is shown; empty for all
    chips: NDArray[np.bool_] | None = None  # (markers, chips) of those that are lifted; the targets' is the first
    makes_reads: bool = False  # the mask itself decides which reads are shown, and what is sure enough to be scored


def longest_chromosome(population: Population, placing: Placing, markers: bytes = b"") -> int:
    """Count the markers of the longest chromosome that could be cut. Those with no position have no neighbours."""
    shown = _chromosomes(population, placing, markers)
    return max((_length(rows) for name, rows in shown if name != UNPLACED), default=0)


def hide_parts(population: Population, layout: Layout, hide: Hide) -> Iterator[Masked]:
    """Yield the hidden parts. A chromosome is left out if it has too few typed markers, or nothing to lift."""
    if population.truth.shallow_reads:
        population = replace(population, with_reads=True)
        hide = hide if layout.makes_reads else partial(_with_reads, hide)
    for name, rows in _chromosomes(population, layout.placing, layout.markers):
        load = replace(layout.load, markers=_length(rows))
        n_typed = load.markers if layout.chips is None else np.count_nonzero(layout.chips[rows, 0])
        if n_typed < FEWEST_TYPED or (layout.chips is not None and n_typed == load.markers):
            continue
        if name != UNPLACED and load.is_cut(lean=population.lean):
            yield from _windows(population, layout, load, np.r_[rows], hide)
        elif isinstance(rows, slice):
            yield _placed(layout.placing, hide(population.chromosome(name), rows))
        else:
            yield _placed(layout.placing, _hide_rows(population, rows, None, hide))


def _with_reads(hide: Hide, markers: Genotypes, rows: Rows) -> Masked:
    """Show the reads of the calls that are shown, and score only calls that their reads leave in no doubt."""
    assert markers.call_AD is not None
    observed, answer = hide(markers, rows)
    given = markers.call_AD[:, answer.targets]
    is_sure = (depths(given) <= 0) | (sure_calls(given) == answer.calls)
    reads = np.where((observed.calls == answer.calls)[..., None], given, np.int16(0))
    return replace(observed, reads=as_evidence(reads, observed.calls)), replace(answer, hidden=answer.hidden & is_sure)


def _windows(
    population: Population, layout: Layout, load: Load, rows: NDArray[np.intp], hide: Hide
) -> Iterator[Masked]:
    every = np.ones((len(rows), 1), bool)
    chips = every if layout.chips is None else layout.chips[rows]
    for section in cut_into_sections(
        load, np.hstack([chips, every]) if load.phases_panel else chips, lean=population.lean
    ):
        frame = None if section.frame is None else np.sort(rows[section.frame])
        shared: dict[Hashable, object] | None = None if frame is None else {}
        for window in section.windows:
            observed, answer = _placed(layout.placing, _hide_rows(population, rows[window.rows], frame, hide))
            answer = replace(answer, hidden=answer.hidden & window.in_core[:, None], in_core=window.in_core)
            yield replace(observed, in_core=window.in_core, shared=shared), answer
            del observed, answer  # before the next are made


def _length(rows: Rows) -> int:
    return rows.stop - rows.start if isinstance(rows, slice) else len(rows)


def _chromosomes(population: Population, placing: Placing, markers: bytes) -> Iterator[tuple[str, Rows]]:
    """Yield each chromosome that is shown, with its markers in their order. One of another assembly has no name."""
    shown = _reassembled(population, placing) if placing.contig else population.spans().items()
    is_shown = unpack(markers) if markers else None
    for name, rows in shown:
        yield name, rows if is_shown is None else np.r_[rows][is_shown[rows]]


def _reassembled(population: Population, placing: Placing) -> Iterator[tuple[str, Rows]]:
    """Yield the chromosomes of another assembly, in the order of the old ones that give them most markers."""
    contig, position = np.frombuffer(placing.contig, "<i4"), np.frombuffer(placing.position, "<i8")
    spans = population.spans().values()
    rows, old = np.r_[*spans], np.repeat(np.arange(len(spans)), [_length(span) for span in spans])
    order = np.argsort(contig[rows], kind="stable")
    order = order[contig[rows[order]] >= 0]
    chromosomes = []
    for members in np.split(order, 1 + np.flatnonzero(np.diff(contig[rows[order]]))):
        home = np.bincount(old[members]).argmax()
        chromosomes.append((home, rows[members[np.lexsort((old[members] != home, position[rows[members]]))]]))
    return (("", own) for _, own in sorted(chromosomes, key=lambda one: one[0]))


def _hide_rows(population: Population, rows: NDArray[np.intp], frame: NDArray[np.intp] | None, hide: Hide) -> Masked:
    """Hide any rows of the store. `frame` are those of them that the next window has too."""
    ordered, pieces = np.sort(rows), []
    for name, span in population.spans().items():
        if len(own := _within(ordered, span)):
            kept = None if frame is None else _within(frame, span) - span.start
            pieces.append(hide(population.rows_of(name, own - span.start, kept), own))
    observed, answer = pieces[0]
    if len(pieces) > 1:
        observed, answer = join([one for one, _ in pieces], "variants"), join([one for _, one in pieces], "variants")
    if (ordered == rows).all():
        return observed, answer
    places = np.searchsorted(ordered, rows)
    return cut(observed, variants=places), cut(answer, variants=places)


def _within(ordered: NDArray[np.intp], span: slice) -> NDArray[np.intp]:
    return ordered[slice(*np.searchsorted(ordered, [span.start, span.stop]))]


def _placed(placing: Placing, masked: Masked) -> Masked:
    """Give a part the positions and the cM that the scenario shows."""
    observed, answer = masked
    if placing.contig:
        observed = replace(observed, position=np.frombuffer(placing.position, "<i8")[answer.markers])
    cm = placing.centimorgans(answer.markers, observed.position, observed.cm)
    return observed if cm is observed.cm else replace(observed, cm=cm), answer
