"""A truth as masks see it."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...storage.genotypes import Chromosome
from ...storage.metadata.phenotypes import PhenotypeFile
from ...storage.truths.truth import Truth, read_chromosome
from .situation import Kind

CACHE_BYTES = 400 * 2**20

_cache: OrderedDict[tuple[str, str], Chromosome] = OrderedDict()


@dataclass(frozen=True, eq=False)
class Population:
    truth: Truth
    chromosomes: tuple[str, ...]  # those in use, in the store's order
    # Replicate -> genotypes, for a population that is drawn afresh. `truth` is then only an example of a draw.
    afresh: Callable[[int], list[Chromosome]] | None = None
    phenotypes: PhenotypeFile | None = None  # not yet read: a mask that needs them puts them in its design

    @property
    def kinds(self) -> frozenset[Kind]:
        """What an algorithm must accept to run on these genotypes."""
        return frozenset(["diploid", "biallelic"])

    def read(self) -> Iterator[Chromosome]:
        """One chromosome at a time, so that memory follows the longest and not the genome."""
        for name in self.chromosomes:
            yield _cached(self.truth, name)

    def n_markers(self, chromosome: str) -> int:
        rows = self.truth.chromosomes[chromosome]
        return rows.stop - rows.start


def _cached(truth: Truth, name: str) -> Chromosome:
    key = (truth.digest, name)
    if key not in _cache:
        _cache[key] = chromosome = read_chromosome(truth, name)
        chromosome.genotype.flags.writeable = False
        while len(_cache) > 1 and sum(3 * held.phased.size for held in _cache.values()) > CACHE_BYTES:
            _cache.popitem(last=False)
    _cache.move_to_end(key)
    return _cache[key]
