"""A truth as masks see it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import zict
from numpy.typing import NDArray

from ...storage.call_patterns import BLOCK_CALLS, row_blocks
from ...storage.dimensions import arrays_of
from ...storage.errors import check_keys
from ...storage.genotypes import UNPLACED, Genotypes
from ...storage.metadata.phenotypes import PhenotypeFile
from ...storage.truths.rows import read_rows
from ...storage.truths.truth import Truth, read_chromosome
from .situation import Kind

CACHE_BYTES = 400 * 2**20


def _weight(key: object, chromosome: Genotypes) -> int:
    """Give a chromosome's bytes. One that is larger than the cache fills it, so that it is not read for every task."""
    return min(sum(values.nbytes for values in arrays_of(chromosome).values()), CACHE_BYTES)


_cache: zict.LRU[object, Genotypes] = zict.LRU(CACHE_BYTES, {}, weight=_weight)


@dataclass(frozen=True, eq=False)
class Population:
    """The genotypes of one population of a campaign, and what goes with them."""

    truth: Truth
    chromosomes: tuple[str, ...]  # those in use, in the store's order
    # Replicate -> chromosomes, for a population that is drawn afresh. `truth` is then only an example of a draw.
    afresh: Callable[[int], list[Genotypes]] | None = None
    phenotypes: PhenotypeFile | None = None  # not yet read: a mask that needs them puts them in its design
    lean: bool = False  # a long chromosome is cut into the windows for algorithms that are `lean`
    with_reads: bool = False  # its genotypes come with `call_AD`

    @property
    def kinds(self) -> frozenset[Kind]:
        """What an algorithm must accept to run on these genotypes."""
        kinds: set[Kind] = {"diploid", "biallelic"}
        if self.truth.haploid:
            kinds.add("haploid")
        return frozenset(kinds)

    def spans(self) -> dict[str, slice]:
        """Give each chromosome's rows of the truth store."""
        return {name: self.truth.chromosomes[name] for name in self.chromosomes}

    def chromosome(self, name: str, fields: tuple[str, ...] = ()) -> Genotypes:
        """Read a whole chromosome, with haploid calls as homozygotes. `fields` names optional arrays to read.

        The arrays are kept for later tasks, and so they are read-only.
        """
        fields = (*fields, "call_AD") if self.with_reads else fields
        key = self.truth.path, self.truth.digest, self.truth.origin, name, fields
        if (chromosome := _cache.get(key)) is None:
            _cache[key] = chromosome = read_chromosome(self.truth, name, fields)
            for values in arrays_of(chromosome).values():
                values.flags.writeable = False
        return chromosome

    def read(self, fields: tuple[str, ...] = ()) -> Iterator[Genotypes]:
        """Yield each whole `chromosome`."""
        return (self.chromosome(name, fields) for name in self.chromosomes)

    def rows_of(self, name: str, rows: NDArray[np.intp], frame: NDArray[np.intp] | None = None) -> Genotypes:
        """Read some markers of a chromosome, as `read_rows` does. A small one is kept."""
        if self._is_small(name):
            return self.chromosome(name).isel(variants=rows)
        return read_rows(self.truth, name, rows, frame, with_reads=self.with_reads)

    def blocks(self, name: str) -> Iterator[Genotypes]:
        """Yield a chromosome in runs of markers that take little memory."""
        if self._is_small(name):
            yield self.chromosome(name)
            return
        for rows in row_blocks(np.arange(self.n_markers(name)), len(self.truth.samples)):
            yield read_rows(self.truth, name, rows)

    def _is_small(self, name: str) -> bool:
        return self.n_markers(name) * len(self.truth.samples) <= BLOCK_CALLS

    def n_markers(self, chromosome: str) -> int:
        """Count the markers of one chromosome."""
        rows = self.truth.chromosomes[chromosome]
        return rows.stop - rows.start


def chromosomes_in_use(truth: Truth, named: Collection[str]) -> tuple[str, ...]:
    """Choose the chromosomes to use: those that are named, or else all that have positions."""
    if named:
        check_keys(named, truth.chromosomes, "chromosome")
        return tuple(name for name in truth.chromosomes if name in named)
    return tuple(name for name in truth.chromosomes if name != UNPLACED) or (UNPLACED,)
