"""Genetic maps, and the cM that they give to markers."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import counted, quoted, some
from ..tables.headers import name_key
from .maps import MarkerMap, read_map

MOST_OUT_OF_ORDER = 0.2  # of a chromosome's points; past that, the map belongs to another assembly


@dataclass
class GeneticMap:
    """A table of cM, from which any marker's cM are interpolated."""

    table: MarkerMap
    cm: NDArray[np.float64]
    rows: dict[str, list[int]]  # of the table, by chromosome; under "" if it names none
    left_out: list[int] = field(default_factory=list)  # lines found out of order so far

    def warnings(self) -> Iterator[str]:
        """Say what looks wrong with the map. Call it last, since `centimorgans` finds the points that are left out."""
        path, bp = self.table.path, self.table.bp
        if self.left_out:
            yield (
                f"left out {counted(len(self.left_out), 'point')} of {path} where cM and base pairs "
                f"disagree on the order, the first on line {min(self.left_out)}."
            )
        # Even in conifers, 50 Mb come to more than 5 cM.
        if bp is not None and bp.max() > 50e6 and (longest := np.nanmax(self.cm)) < 5:
            yield f"no chromosome of {path} is longer than {longest:g} cM; if it is in Morgans, multiply it by 100."

    def centimorgans(self, chromosome: str, marker_id: NDArray, position: NDArray[np.int64]) -> NDArray[np.float64]:
        """Give the cM of one chromosome's markers: linear between points, and at the mean rate beyond them."""
        bp, cm = self._points(chromosome, marker_id, position)
        rate = (cm[-1] - cm[0]) / (bp[-1] - bp[0])
        beyond = position - np.clip(position, bp[0], bp[-1])
        return np.maximum(np.interp(position, bp, cm) + rate * beyond, min(cm[0], 0))

    def _points(self, chromosome: str, marker_id: NDArray, position: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
        """Give the base pairs and the cM of a chromosome's points, both ascending."""
        table = self.table
        rows = np.array(self._rows_of(chromosome))
        if table.bp is not None and table.bp.any():
            bp = table.bp[rows]
            known = (bp > 0) | (self.cm[rows] == 0)  # a map may begin at base pair 0
        else:
            where = dict(zip(map(name_key, marker_id.tolist()), position.tolist(), strict=True))
            names = table.name or []
            bp = np.array([where.get(name_key(names[int(row)]), 0) for row in rows])
            known = bp > 0
        rows, bp = rows[known], bp[known]
        order = np.lexsort((self.cm[rows], bp))
        rows, bp, cm = rows[order], bp[order], self.cm[rows[order]]
        if len(falls := np.flatnonzero(np.diff(cm) < 0)):
            keep, step = _in_order(cm), falls[0]
            if len(keep) <= (1 - MOST_OUT_OF_ORDER) * len(cm):
                raise InputError(
                    f"{table.path}, line {table.lines[int(rows[step + 1])]}: on chromosome {quoted(chromosome)} "
                    f"the map falls from {cm[step]:g} cM at {bp[step]} bp to {cm[step + 1]:g} cM at {bp[step + 1]} bp, "
                    f"and {len(cm) - len(keep)} of its {len(cm)} points are out of order"
                )
            self.left_out += [table.lines[row] for row in np.delete(rows, keep).tolist()]
            bp, cm = bp[keep], cm[keep]
        if len(bp) and position[0] == position[-1] == bp[0] == bp[-1]:  # a scaffold with one site needs no rate
            return np.array([bp[0], bp[0] + 1]), cm[[0, 0]]
        if not len(bp) or bp[0] == bp[-1]:
            raise InputError(f"{table.path}: places fewer than two positions of chromosome {quoted(chromosome)}")
        return bp, cm

    def _rows_of(self, chromosome: str) -> list[int]:
        alike = [name for name in self.rows if name in (chromosome, "")] or [
            name for name in self.rows if bare_name(name) == bare_name(chromosome)
        ]
        if len(alike) != 1:
            raise InputError(
                f"{self.table.path}: chromosome {quoted(chromosome)} has genotypes but is not in the genetic map, "
                f"which has {some(list(self.rows))}"
            )
        if alike == [""] and self.table.bp is not None:
            self.rows[chromosome] = self.rows.pop("")  # a map that names no chromosome can serve only one
            return self.rows[chromosome]
        return self.rows[alike[0]]


def read_genetic_map(path: Path) -> GeneticMap:
    """Read a map that gives cM, by base pairs or by the markers' names."""
    table = read_map(path, genetic=True)
    if table.cm is None or not table.has_cm():
        raise InputError(f"{path}: gives no cM; use PLINK's four columns, or head them 'pos', 'chr' and 'cM'")
    if table.name is None and (table.bp is None or not table.bp.any()):
        raise InputError(f"{path}: gives neither base pairs nor marker names to attach its cM to")
    rows = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(table.cm)).tolist():
        if table.chromosome is None or table.chromosome[row]:
            rows[table.chromosome[row] if table.chromosome else ""].append(row)
    return GeneticMap(table, table.cm, dict(rows))


def _in_order(cm: NDArray[np.float64]) -> list[int]:
    """Find the longest subsequence of points that never falls.

    Isotonic regression would let one misplaced marker flatten its neighbours.
    """
    ends: list[float] = []  # the lowest end of a run of each length
    lengths = []
    for value in cm.tolist():
        lengths.append(length := bisect_right(ends, value))
        ends[length : length + 1] = [value]
    keep: list[int] = []
    for index in reversed(range(len(cm))):
        if lengths[index] == len(ends) - 1 - len(keep):
            keep.append(index)
    return keep[::-1]


def bare_name(chromosome: str) -> str:
    """Strip a chromosome's name, so that "1", "chr1" and "Chr01" are equal."""
    return re.sub(r"^(chr(omosome|om)?_?)?0*", "", chromosome.casefold())
