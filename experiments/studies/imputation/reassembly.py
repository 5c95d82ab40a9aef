"""Moving hidden chromosomes onto another map. Calls are hidden first, so every map is scored on the same ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ....storage.dimensions import cut, join
from ...contract.observed import Observed
from ...contract.population import Population
from ...designs.maps import Placing
from .answer import Answer, Masked

# Yields the population's chromosomes with their calls hidden, anew at each call.
Hiding = Callable[[], Iterator[Masked]]


def placed(population: Population, hiding: Hiding, placing: Placing) -> Iterator[Masked]:
    """Yield the hidden chromosomes as `placing` shows them: with its cM, and on its assembly if it has one."""
    for observed, answer in _reassembled(population, hiding, placing) if placing.contig else hiding():
        cm = placing.centimorgans(answer.markers, observed.position, observed.cm)
        yield observed if cm is observed.cm else replace(observed, cm=cm), answer


def _reassembled(population: Population, hiding: Hiding, placing: Placing) -> Iterator[Masked]:
    """Build each new chromosome when its home comes by: the old one that gives it most markers.

    Only the strays, which are the markers from other old chromosomes, are held meanwhile.
    """
    contig, position = np.frombuffer(placing.contig, "<i4"), np.frombuffer(placing.position, "<i8")
    rows = np.arange(len(contig))
    spans = [population.truth.chromosomes[name] for name in population.chromosomes]
    # (old, new) markers in common. Those that are left out have the contig -1.
    shared = np.array([np.bincount(contig[span] + 1, minlength=contig.max() + 2)[1:] for span in spans])
    home = shared.argmax(axis=0)
    is_stray = [(contig[span] >= 0) & (home[contig[span]] != old) for old, span in enumerate(spans)]

    def numbered() -> Iterator[Masked]:
        return ((observed, replace(answer, markers=rows[answer.markers])) for observed, answer in hiding())

    strays = []
    if any(own.any() for own in is_stray):
        strays = [_join([_cut(*masked, own) for masked, own in zip(numbered(), is_stray, strict=True)])]
    for old, masked in enumerate(numbered()):
        for new in np.flatnonzero((home == old) & (shared[old] > 0)):
            pieces = [_cut(observed, answer, contig[answer.markers] == new) for observed, answer in (masked, *strays)]
            observed, answer = _join(pieces)
            observed, answer = _cut(observed, answer, np.argsort(position[answer.markers], kind="stable"))
            yield replace(observed, position=position[answer.markers]), answer


def _cut(observed: Observed, answer: Answer, markers: NDArray) -> Masked:
    return cut(observed, variants=markers), cut(answer, variants=markers)


def _join(pieces: list[Masked]) -> Masked:
    return join([observed for observed, _ in pieces], "variants"), join([answer for _, answer in pieces], "variants")
