"""The targets, aligned with a population."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from ..call_patterns import row_blocks
from ..genotypes import UNPLACED, Genotypes
from ..truths.targets import Targets, truth_markers
from ..truths.truth import Truth, read_counts
from .checks import check_alignment, describe_alignment
from .linkage import Calls
from .markers import Alignment, align
from .stored import calls_of_targets
from .verifying import Verification, verify


@dataclass(frozen=True)
class Aligned:
    """The markers of a population and of the targets, and how they match."""

    truth: Truth
    population: Genotypes
    targets: Genotypes
    alignment: Alignment

    @cached_property
    def pooled(self) -> bool:
        """Whether the population has no positions, so that all records are imputed together and keep their own."""
        return list(self.truth.chromosomes) == [UNPLACED]

    @cached_property
    def density(self) -> float:
        """The share of the population's markers that the targets have, on the chromosomes that both have."""
        shared = set(self.alignment.chromosome[self.alignment.used].tolist())
        sizes = [rows.stop - rows.start for name, rows in self.truth.chromosomes.items() if name in shared]
        return len(self.alignment.used) / sum(sizes)


def align_with(truth: Truth, targets: Targets, markers: Genotypes, *, own: bool, keep_filtered: bool) -> Aligned:
    """Align the targets with a population, and tell the user how that went. `own` says that they are its own file."""
    population = truth_markers(truth)
    alignment = align(markers, population, keep_filtered=keep_filtered)
    check_alignment(markers, population, alignment)
    verification = Verification(alignment)
    if not own:
        ours = Calls(population, len(truth.samples), partial(_counts, truth), bool(truth.shallow_reads))
        verification = verify(alignment, calls_of_targets(targets, markers), ours, stated=targets.counted_allele)
    describe_alignment(markers, population, verification, own=own)
    return Aligned(truth, population, markers, verification.alignment)


def _counts(truth: Truth, rows: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.int8]:
    order = np.argsort(rows)
    counts = [read_counts(truth, block).take(samples, axis=1) for block in row_blocks(rows[order], len(truth.samples))]
    return np.concatenate(counts)[np.argsort(order)]
