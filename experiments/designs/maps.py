"""Showing algorithms another map than the population's: other cM, or the marker positions of another assembly.

Calls are hidden first and moved afterwards, so every map is scored on the same hidden calls.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.errors import InputError
from ...storage.genotypes import FEWEST_TYPED, UNPLACED
from ...storage.messages import some
from ...storage.metadata.genetic_maps import read_genetic_map
from ...storage.metadata.maps import read_map
from ...storage.tables.headers import name_key
from ...storage.truths.truth import read_array
from ..contract.parameters import Parameters, Positive
from ..contract.population import Population
from ..contract.situation import MapFacts


class MapChoice(Parameters):
    """The parameters with which a mask shows algorithms another map."""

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
    """The map that a scenario shows.

    Its arrays have an element for each marker of the truth store, and are empty where the population's own serve.
    """

    cm_per_mb: float | None = None
    cm: bytes = b""  # float64
    contig: bytes = b""  # int32; -1 for a marker that is left out
    position: bytes = b""  # int64
    comparison: str = ""  # keeps each assembly's pair of scenarios apart from any other's

    def centimorgans(self, rows: slice | NDArray[np.intp], position: NDArray[np.int64], own: NDArray) -> NDArray:
        """Return the cM of these rows of the truth store, where the population has `own`."""
        if self.cm:
            return np.frombuffer(self.cm, "<f8")[rows]
        return position * (self.cm_per_mb / 1e6) if self.cm_per_mb else own


def design_placing(population: Population, choice: MapChoice, typed: NDArray[np.bool_]) -> tuple[Placing, list[str]]:
    """Read the chosen map, and return it with notes. `typed` tells for each marker whether the targets have it."""
    if not (choice.cm_per_mb or choice.genetic_map or choice.assembly):
        return Placing(), []
    if UNPLACED in population.chromosomes:
        raise InputError("maps cannot be compared on markers with no position; give the population a `map`")
    if choice.genetic_map:
        return _genetic_map(population, choice.genetic_map)
    if choice.assembly is None:
        return Placing(choice.cm_per_mb), []

    truth = population.truth
    own_contig, own_position = read_array(truth, "variant_contig"), read_array(truth, "variant_position")
    other_contig, other_position, in_cm = _assembly(population, choice.assembly)
    used = np.isin(own_contig, [i for i, name in enumerate(truth.chromosomes) if name in population.chromosomes])
    shared = _usable_in_both(used & (other_contig >= 0), typed, own_contig, other_contig)
    if not shared.any():
        raise InputError(f"{choice.assembly}: puts no {FEWEST_TYPED} typed markers of a chromosome together")
    # The population's genetic map fits its own positions only, and would give them an edge.
    rate = choice.cm_per_mb or _mean_rate(population)
    contig, position = (own_contig, own_position) if choice.positions == "own" else (other_contig, other_position)
    if in_cm and not choice.cm_per_mb:  # a linkage map, at 1 Mb per cM, is set against the population's cM
        rate = None if choice.positions == "own" else 1.0
    assembly_digest = hashlib.sha256(np.array([other_contig, other_position], "<i8").tobytes()).hexdigest()
    placing = Placing(
        cm_per_mb=rate,
        contig=np.where(shared, contig, -1).astype("<i4").tobytes(),
        position=position.astype("<i8").tobytes(),
        comparison=f"{choice.positions} {assembly_digest}",
    )
    return placing, [f"{choice.assembly.name} shares {shared.sum():,} of the {used.sum():,} markers"]


@lru_cache(maxsize=8)
def _genetic_map(population: Population, path: Path) -> tuple[Placing, list[str]]:
    truth, table = population.truth, read_genetic_map(path)
    names, position = read_array(truth, "variant_id"), read_array(truth, "variant_position").astype(np.int64)
    cm = np.zeros(len(names), "<f8")
    for name in population.chromosomes:
        rows = truth.chromosomes[name]
        cm[rows] = table.centimorgans(name, names[rows], position[rows])
    return Placing(cm=cm.tobytes()), list(table.warnings())


@lru_cache(maxsize=8)
def _assembly(population: Population, path: Path) -> tuple[NDArray, NDArray, bool]:
    """Read each marker's chromosome as a number, its position, and whether the positions stand for cM.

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
    names = read_array(population.truth, "variant_id").tolist()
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
    """Compute the population's cM per Mb, over the chromosomes in use."""
    spans = [population.truth.chromosomes[name] for name in population.chromosomes]
    cm, bp = (read_array(population.truth, name) for name in ("variant_cm", "variant_position"))
    length, bases = (sum(float(values[rows.stop - 1] - values[rows.start]) for rows in spans) for values in (cm, bp))
    return float(f"{1e6 * length / bases:.6g}") if length and bases else 1.0


@lru_cache(maxsize=64)
def map_facts(population: Population, placing: Placing) -> MapFacts:
    """Measure the chromosomes as `placing` shows them."""
    truth = population.truth
    contig, position, cm = (read_array(truth, f"variant_{name}") for name in ("contig", "position", "cm"))
    if placing.contig:
        contig, position = np.frombuffer(placing.contig, "<i4"), np.frombuffer(placing.position, "<i8")
    cm = placing.centimorgans(slice(None), position, cm)
    rows = np.concatenate([np.r_[truth.chromosomes[name]] for name in population.chromosomes])
    rows = rows[contig[rows] >= 0]
    rows = rows[np.argsort(contig[rows], kind="stable")]
    spans = np.split(cm[rows], 1 + np.flatnonzero(np.diff(contig[rows])))
    mapped = not np.allclose(cm[rows], position[rows] / 1e6)
    return MapFacts(mapped, max(map(len, spans)), round(float(max(map(np.ptp, spans))), 2))
