"""Showing algorithms another map than the population's: other cM, or the marker positions of another assembly.

Calls are hidden first and moved afterwards, so every map is scored on the same hidden calls.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.errors import InputError
from ...storage.genetic_maps import read_genetic_map
from ...storage.genotypes import UNPLACED
from ...storage.maps import read_map
from ...storage.tables import name_key
from ...storage.text import some
from ...storage.truth import read_markers
from ..parameters import Parameters, Positive
from ..population import Population
from .records import Part

FEWEST_TYPED = 2  # one marker carries no linkage, and Beagle refuses such a chromosome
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


class MapChoice(Parameters):
    cm_per_mb: Annotated[Positive, Field(ge=1e-4, le=1e4)] | None = Field(
        default=None, description="constant rate of recombination that replaces the population's genetic map"
    )
    genetic_map: Path | None = Field(default=None, description="file that replaces the population's genetic map")
    assembly: Path | None = Field(default=None, description="file with the markers' places on another assembly")
    positions: Literal["own", "assembly"] | None = Field(
        default=None, description="whose positions the markers have that both assemblies place"
    )

    @model_validator(mode="after")
    def _one_map(self) -> Self:
        if self.genetic_map and (self.cm_per_mb or self.assembly):
            raise ValueError("give `genetic_map` a block of its own, without `cm_per_mb` or `assembly`")
        if self.positions and not self.assembly:
            raise ValueError('`positions` needs another assembly to compare with: assembly = "FILE"')
        return self


@dataclass(frozen=True)
class Placing:
    """Arrays have an element for each marker of the truth store, and are empty where the population's own serve."""

    cm_per_mb: float | None = None
    cm: bytes = b""  # float64
    contig: bytes = b""  # int32; -1 for a marker that is left out
    position: bytes = b""  # int64
    comparison: str = ""  # keeps each assembly's pair of scenarios apart from any other's

    def centimorgans(self, rows: slice | NDArray[np.intp], position: NDArray[np.int64], own: NDArray) -> NDArray:
        """Of these rows of the truth store, where the population has `own`."""
        if self.cm:
            return np.frombuffer(self.cm, "<f8")[rows]
        return position * (self.cm_per_mb / 1e6) if self.cm_per_mb else own


def design_placing(population: Population, choice: MapChoice, typed: NDArray[np.bool_]) -> tuple[Placing, list[str]]:
    """`typed` tells for each marker of the truth store whether the targets have it."""
    if not (choice.cm_per_mb or choice.genetic_map or choice.assembly):
        return Placing(), []
    if UNPLACED in population.chromosomes:
        raise InputError("maps cannot be compared on markers with no position; give the population a `map`")
    if choice.genetic_map:
        return _genetic_map(population, choice.genetic_map)
    if choice.assembly is None:
        return Placing(choice.cm_per_mb), []

    truth = population.truth
    own = read_markers(truth, "variant_contig"), read_markers(truth, "variant_position")
    *other, in_cm = _assembly(population, choice.assembly)
    used = np.isin(own[0], [i for i, name in enumerate(truth.chromosomes) if name in population.chromosomes])
    shared = _usable_in_both(used & (other[0] >= 0), typed, own[0], other[0])
    if not shared.any():
        raise InputError(f"{choice.assembly}: puts no {FEWEST_TYPED} typed markers of a chromosome together")
    # The population's genetic map fits its own positions only, and would give them an edge.
    rate = choice.cm_per_mb or _mean_rate(population)
    contig, position = own if choice.positions == "own" else other
    if in_cm and not choice.cm_per_mb:  # a linkage map, at 1 Mb per cM, is set against the population's cM
        rate = None if choice.positions == "own" else 1.0
    placing = Placing(
        cm_per_mb=rate,
        contig=np.where(shared, contig, -1).astype("<i4").tobytes(),
        position=position.astype("<i8").tobytes(),
        comparison=f"{choice.positions} {hashlib.sha256(np.array(other, '<i8').tobytes()).hexdigest()}",
    )
    return placing, [f"{choice.assembly.name} shares {shared.sum():,} of the {used.sum():,} markers"]


@lru_cache(maxsize=8)
def _genetic_map(population: Population, path: Path) -> tuple[Placing, list[str]]:
    truth, table = population.truth, read_genetic_map(path)
    names, position = read_markers(truth, "variant_id"), read_markers(truth, "variant_position").astype(np.int64)
    cm = np.zeros(len(names), "<f8")
    for name in population.chromosomes:
        rows = truth.chromosomes[name]
        cm[rows] = table.centimorgans(name, names[rows], position[rows])
    return Placing(cm=cm.tobytes()), list(table.warnings())


@lru_cache(maxsize=8)
def _assembly(population: Population, path: Path) -> tuple[NDArray, NDArray, bool]:
    """Each marker's chromosome as a number, its position, and whether that stands for cM.

    The chromosome is -1 unless the file gives the marker exactly one place.
    """
    table = read_map(path)
    if table.name is None:
        raise InputError(f"{path}: names no markers; head their column 'marker'")
    chromosomes, bp = table.places()
    listed = {
        (name_key(name), chromosome, at)
        for name, chromosome, at in zip(table.name, chromosomes, bp.tolist(), strict=True)
        if chromosome and at > 0
    }
    times = Counter(name for name, _, _ in listed)
    places = {name: (chromosome, at) for name, chromosome, at in listed if times[name] == 1}
    names = read_markers(population.truth, "variant_id").tolist()
    numbers = {"": -1}  # in the order of the population's markers, so that names and the file's order do not count
    found = [places.get(name_key(name), ("", 0)) for name in names]
    contig = np.array([numbers.setdefault(chromosome, len(numbers) - 1) for chromosome, _ in found])
    if len(numbers) == 1:
        raise InputError(f"{path}: places no marker of the genotypes, whose names are like {some(names[:3])}")
    return contig, np.array([at for _, at in found]), table.bp is None or not table.bp.any()


def _usable_in_both(shared: NDArray[np.bool_], typed: NDArray[np.bool_], *contigs: NDArray) -> NDArray[np.bool_]:
    """Leave out the chromosomes that are too bare in either assembly, until none is."""
    while True:
        enough = [np.bincount(contig + 1, shared & typed)[contig + 1] >= FEWEST_TYPED for contig in contigs]
        if np.all(enough, axis=0)[shared].all():
            return shared
        shared = shared & np.all(enough, axis=0)


def _mean_rate(population: Population) -> float:
    spans = [population.truth.chromosomes[name] for name in population.chromosomes]
    cm, bp = (read_markers(population.truth, name) for name in ("variant_cm", "variant_position"))
    length, bases = (sum(float(values[rows.stop - 1] - values[rows.start]) for rows in spans) for values in (cm, bp))
    return float(f"{1e6 * length / bases:.6g}") if length and bases else 1.0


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
