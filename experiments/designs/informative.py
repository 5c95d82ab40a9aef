"""Designing a chip from the calls of a reference panel."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.genotypes import FEWEST_TYPED
from ...storage.messages import counted
from ...storage.truths.truth import Truth, read_array
from ..contract.population import Population
from . import tagging
from .chips import Chip, choosable
from .real_chips import rows_in_use
from .splits import pack, unpack

REVISION = 2  # raise it when a panel would give another chip
MOST_CANDIDATES = 32  # for each marker of the chip; denser data are thinned
FEWEST_CANDIDATES = 8  # that thinning leaves a chromosome
SCAFFOLD = 0.1  # of the longest chromosome's markers
SPARE = 2.5  # times its share of the chip that a stretch may get


class ChipBrief(NamedTuple):
    """What is asked of a chip that each panel designs anew. A set of markers is a bit for each of the truth store."""

    size: int
    wanted: bytes  # the markers that the panel has
    free: bytes  # those that may be chosen
    required: bytes
    revision: int = REVISION


def brief_of(population: Population, chip: Chip, among: NDArray[np.bool_] | None = None) -> tuple[ChipBrief, list[str]]:
    """Check that a chip can be designed from the markers `among`, by default all. Also returns notes for the user."""
    assert chip.chip_size is not None
    among = np.ones(population.truth.n_markers, bool) if among is None else among
    free, required, notes = choosable(population, chip, among)
    brief = ChipBrief(chip.chip_size, pack(among), pack(free), pack(required))
    floors = _floors(population, brief)
    if scaffolds := len(population.chromosomes) - len(floors):
        notes.append(
            f"scaffolds, which are left out where a design gives them under {FEWEST_TYPED} markers: {scaffolds:,}"
        )
    fewest = int(required.sum()) + sum(floors.values())
    if chip.chip_size < fewest:
        why = f"each chromosome needs {FEWEST_TYPED} markers to be imputed"
        if required.any():
            why += f", and {counted(int(required.sum()), 'marker')} must be on the chip"
        raise InputError(f"chip_size = {chip.chip_size} is too small: {why}, so give {fewest} or more")
    if chip.chip_size >= (n := len(rows_in_use(population, among))):
        raise InputError(f"chip_size = {chip.chip_size} leaves nothing to impute: there are {n:,} markers")
    return brief, notes


def _floors(population: Population, brief: ChipBrief) -> dict[str, int]:
    """Count the markers that each chromosome must get beside its required ones, lest it be left out.

    Scaffolds have no such claim, since hundreds of them would use the chip up.
    """
    wanted, free, required = map(unpack, (brief.wanted, brief.free, brief.required))
    lengths = {name: int(wanted[rows].sum()) for name, rows in population.spans().items()}
    shortest = min(sum(lengths.values()) / brief.size, SCAFFOLD * max(lengths.values()))
    return {
        name: int(np.clip(FEWEST_TYPED - required[rows].sum(), 0, free[rows].sum()))
        for name, rows in population.spans().items()
        if lengths[name] >= shortest
    }


def designed_chip(population: Population, brief: ChipBrief, panel: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Tell for each marker of the truth store whether the chip holds it. Only the calls of the `panel` count.

    A process keeps its latest chips, since all settings and preparations of a replicate need the same one.
    """
    bits = _design(population.truth, population.chromosomes, brief, panel.astype(np.intp).tobytes())
    return unpack(bits)[: population.truth.n_markers]


@lru_cache(maxsize=256)
def _design(truth: Truth, chromosomes: tuple[str, ...], brief: ChipBrief, panel: bytes) -> bytes:
    """Share the chip out among the stretches of the genome by their gains, and then improve each chromosome's part."""
    population, samples = Population(truth, chromosomes), np.frombuffer(panel, np.intp)
    n_samples = min(len(samples), tagging.MOST_SAMPLES)
    samples = samples[np.arange(n_samples) * len(samples) // n_samples]
    place, floors = _places(population, brief.size), _floors(population, brief)

    offers, gains = [], []
    for name in chromosomes:
        rows, pool = _pool(population, name, brief, samples, place)
        markers, own = tagging.ranked(pool, SPARE)
        own[np.argsort(-own, kind="stable")[: floors.get(name, 0)]] = np.inf
        offers.append(rows[markers])
        gains.append(own)
    best_first = np.concatenate(offers)[np.argsort(-np.concatenate(gains), kind="stable")]
    chosen = best_first[: brief.size - np.count_nonzero(unpack(brief.required))]

    held = np.zeros(truth.n_markers, bool)
    for name in chromosomes:  # read again, so that only one is in memory
        rows, pool = _pool(population, name, brief, samples, place)
        held[rows] = tagging.exchanged(pool, np.flatnonzero(np.isin(rows, chosen)))
    return pack(held)


def _places(population: Population, size: int) -> NDArray[np.float64]:
    """Give each marker's cM, in units of the mean distance between a chip's markers."""
    cm = read_array(population.truth, "variant_cm").astype(np.float64)
    length = sum(float(np.ptp(cm[rows])) for rows in population.spans().values())
    return cm * size / (length or 1.0)


def _pool(
    population: Population, name: str, brief: ChipBrief, samples: NDArray[np.intp], place: NDArray[np.float64]
) -> tuple[NDArray[np.intp], tagging.Pool]:
    """Read the markers of a chromosome that the design looks at, and return them with their rows of the store."""
    span, n_markers = population.truth.chromosomes[name], population.truth.n_markers
    wanted, free, required = (unpack(bits)[:n_markers] for bits in (brief.wanted, brief.free, brief.required))
    # The excluded markers are thinned on their own, so that they crowd no candidate out.
    kinds = [free, wanted & ~free & ~required]
    totals = [len(rows_in_use(population, kind)) for kind in kinds]
    steps = [max(-(-total // (MOST_CANDIDATES * brief.size)), 1) for total in totals]
    per_spacing = sum(total / step for total, step in zip(totals, steps, strict=True)) / brief.size
    steps[0] = min(steps[0], max(int(free[span].sum()) // FEWEST_CANDIDATES, 1))

    pieces = []
    for block in population.blocks(name):
        assert block.variant_row is not None
        rows = block.variant_row
        calls, diversity = tagging.centred(block.counts[:, samples])
        kept = required[rows]
        for kind, step in zip(kinds, steps, strict=True):
            kept[_most_diverse(diversity, np.flatnonzero(kind[rows]), step)] = True
        pieces.append((rows[kept], calls[kept], diversity[kept]))
    rows, calls, diversity = map(np.concatenate, zip(*pieces, strict=True))
    return rows, tagging.Pool(calls, diversity, place[rows], free[rows], required[rows], per_spacing)


def _most_diverse(diversity: NDArray[np.float64], markers: NDArray[np.intp], step: int) -> NDArray[np.intp]:
    """Keep the most diverse of every `step` of these markers."""
    return markers[np.lexsort((-diversity[markers], np.arange(len(markers)) // step))[::step]]
