"""One of the files that are merged, with its calls on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..formats.exchanging import exchange_alleles
from ..formats.source import Reading, spans
from ..genotypes import MISSING, Genotypes
from ..tables.headers import name_key
from ..truths.spooling import PACKED, SpooledCalls
from ..truths.targets import Targets, store_targets
from .linkage import Calls


@dataclass(frozen=True, eq=False)
class Stored:
    """A file as it was read."""

    path: Path
    targets: Targets
    markers: Genotypes
    spooled: SpooledCalls  # for depths and dosages, which a truth store keeps and `Targets` does not

    @cached_property
    def calls(self) -> Calls:
        """Its calls, for verifying their coding."""
        return calls_of_targets(self.targets, self.markers)

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each sample's column, by the `name_key` of its name."""
        return {name_key(name): column for column, name in enumerate(self.targets.samples)}


def store(path: Path, reading: Reading, calls_path: Path) -> Stored:
    """Read a file to its end, and keep its calls at `calls_path` and beside it."""
    spooled = SpooledCalls(len(reading.samples), calls_path.parent)

    def blocks() -> Iterator[Genotypes]:
        for block in reading.blocks:
            spooled.append(block)
            yield block

    targets, markers = store_targets(replace(reading, blocks=blocks()), calls_path, origin=path)
    if not spooled.others:
        spooled.close()
    return Stored(path, targets, markers, spooled)


def calls_of_targets(targets: Targets, markers: Genotypes) -> Calls:
    """Give access to some of the targets' samples, without ever holding many markers of all."""

    def counts(rows: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.int8]:
        return np.vstack([targets.counts(rows[span])[:, samples] for span in spans(len(rows), len(targets.samples))])

    return Calls(markers, len(targets.samples), counts, bool(targets.reads_path))


@dataclass(frozen=True, eq=False)
class Placed:
    """A file, and where its markers are among the merged ones. The arrays run along the file's markers."""

    stored: Stored
    row: NDArray[np.intp]  # among the merged markers; -1 for none
    recode: NDArray[np.bool_]

    @cached_property
    def _by_row(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        order = np.argsort(self.row)
        return order, self.row[order]

    def own_rows(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """Find these merged markers in the file, with -1 for one that it lacks."""
        order, ordered = self._by_row
        found = np.minimum(np.searchsorted(ordered, rows), len(order) - 1)
        return np.where(ordered[found] == rows, order[found], -1)

    def counts(self, rows: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.int8]:
        """Read some samples' counts at these merged markers, in the merged coding."""
        own = self.own_rows(rows)
        counts = self.stored.calls.counts(own, samples)
        return np.where(self.recode[own, None] & (counts != MISSING), 2 - counts, counts)

    def read(self, markers: Genotypes, own: NDArray[np.intp]) -> Genotypes:
        """Give merged markers the calls and fields in these rows of the file, in the merged coding."""
        targets, spooled = self.stored.targets, self.stored.spooled
        read = targets.read(markers, own)
        if spooled.others:
            arrays = spooled.read(own, slice(0, read.n_samples))
            read = replace(read, **{name: values for name, values in arrays.items() if name not in PACKED})
        return exchange_alleles(read, self.recode[own], targets.header_lines)
