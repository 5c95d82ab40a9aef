"""Reading the targets and the donors as an imputer sees them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.dimensions import as_slice, join
from ...storage.genotypes import Genotypes
from ...storage.sexes.karyotypes import with_ploidy
from ...storage.truths.rows import read_rows
from .herd import Herd
from .parts import OutputPart, read_part
from .repeated import pool_calls


@dataclass(frozen=True)
class Everyone:
    """A herd's samples at the same markers. The two kinds are kept apart, which spares copying a large panel."""

    targets: Genotypes
    donors: Genotypes

    def at(self, rows: NDArray[np.intp], samples: NDArray[np.intp]) -> Genotypes:
        """Select markers, and sorted samples as the herd numbers them."""
        n_targets = self.targets.n_samples
        sides = [(self.targets, samples[samples < n_targets]), (self.donors, samples[samples >= n_targets] - n_targets)]
        picked = [side.isel(variants=as_slice(rows), samples=as_slice(own)) for side, own in sides if len(own)]
        return join(picked, "samples") if len(picked) > 1 else picked[0]


def read_everyone(herd: Herd, part: OutputPart, frame: NDArray[np.intp] | None) -> Everyone:
    """Read a part's `imputed_rows`. `frame` is as `read_rows` takes it.

    A target whose individual was genotyped more than once has the calls of all copies.
    """
    rows = part.imputed_rows
    with_reads = herd.n_sequenced > herd.n_targets
    population = read_rows(herd.truth, part.chromosome, part.truth_row[rows], frame, with_reads=with_reads)
    assert population.variant_row is not None
    cm = herd.placing.centimorgans(population.variant_row, population.variant_position, population.variant_cm)
    in_core = None if part.markers.variant_in_core is None else part.in_core[rows]
    population = replace(population, variant_cm=cm, variant_in_core=in_core)

    given = read_part(herd.targets, part, as_slice(rows), fields=False).as_diploid()
    if len(herd.genotyped_again):
        pool_calls(herd, given, population)
    targets = population.with_samples(given.sample_id, given.call_genotype, given.call_genotype_phased)
    targets = replace(targets, call_AD=given.call_AD)
    targets = with_ploidy(targets, herd.karyotypes.ploidy(part.chromosome, part.truth_row[rows]))
    donors = population.isel(samples=as_slice(herd.donors))
    targets, donors = (
        _in_pedigree(herd, targets, slice(herd.n_targets)),
        _in_pedigree(herd, donors, slice(herd.n_targets, None)),
    )
    if targets.call_ploidy is None and donors.call_ploidy is None:
        return Everyone(targets, donors)
    return Everyone(_with_some_ploidy(targets), _with_some_ploidy(donors))


def _in_pedigree(herd: Herd, genotypes: Genotypes, samples: slice) -> Genotypes:
    """Give some of the herd's samples its pedigree, in place of the population's."""
    if herd.pedigree is None:
        return replace(genotypes, pedigree=None, pedigree_row=None)
    return replace(genotypes, pedigree=herd.pedigree.parents, pedigree_row=herd.pedigree.of_sample[samples])


def _with_some_ploidy(genotypes: Genotypes) -> Genotypes:
    if genotypes.call_ploidy is not None:
        return genotypes
    return replace(genotypes, call_ploidy=np.full(genotypes.call_genotype_phased.shape, 2, np.int8))
