"""Moving hidden chromosomes onto another map. Calls are hidden first, so every map is scored on the same ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...contract.population import Population
from ...designs.maps import Placing
from .answer import Part

_ALONG_MARKERS = (
    "position",
    "cm",
    "calls",
    "typed",
    "panel",
    "panel_phased",
    "hidden",
    "markers",
    "frequency",
    "phase",
)


def placed(population: Population, parts: Callable[[], Iterator[Part]], placing: Placing) -> Iterator[Part]:
    """The population's chromosomes, which `parts` gives anew at each call, as the map has them."""
    for observed, answer in _reassembled(population, parts, placing) if placing.contig else parts():
        yield replace(observed, cm=placing.centimorgans(answer.markers, observed.position, observed.cm)), answer


def _reassembled(population: Population, parts: Callable[[], Iterator[Part]], placing: Placing) -> Iterator[Part]:
    """A new chromosome is built when the old one comes by that gives most of it. Only strays are held meanwhile."""
    contig, position = np.frombuffer(placing.contig, "<i4"), np.frombuffer(placing.position, "<i8")
    rows = np.arange(len(contig))
    spans = [population.truth.chromosomes[name] for name in population.chromosomes]
    votes = np.array([np.bincount(contig[span] + 1, minlength=contig.max() + 2)[1:] for span in spans])
    home = votes.argmax(axis=0)
    away = [(contig[span] >= 0) & (home[contig[span]] != old) for old, span in enumerate(spans)]

    def numbered() -> Iterator[Part]:
        return ((observed, replace(answer, markers=rows[answer.markers])) for observed, answer in parts())

    strays = []
    if any(own.any() for own in away):
        strays = [_join([_take(part, own) for part, own in zip(numbered(), away, strict=True)])]
    for old, part in enumerate(numbered()):
        for new in np.flatnonzero((home == old) & (votes[old] > 0)):
            whole = _join([_take(piece, contig[piece[1].markers] == new) for piece in (part, *strays)])
            observed, answer = _take(whole, np.argsort(position[whole[1].markers], kind="stable"))
            yield replace(observed, position=position[answer.markers]), answer


def _arrays(record: Any) -> dict[str, NDArray]:
    return {name: array for name in _ALONG_MARKERS if (array := getattr(record, name, None)) is not None}


def _take(part: Part, rows: NDArray) -> Part:
    observed, answer = ({name: array[rows] for name, array in _arrays(record).items()} for record in part)
    return replace(part[0], **observed), replace(part[1], **answer)


def _join(parts: list[Part]) -> Part:
    observed, answer = (
        {name: np.concatenate([getattr(record, name) for record in records]) for name in _arrays(records[0])}
        for records in zip(*parts, strict=True)
    )
    return replace(parts[0][0], **observed), replace(parts[0][1], **answer)
