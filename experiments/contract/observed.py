"""What an imputer is given, what is kept from it and what it returns, for one chromosome or a window of it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ...storage.dimensions import along, arrays_of
from ...storage.genotypes import MISSING


@dataclass(frozen=True)
class Observed:
    """All that an algorithm may see. Targets are allele counts, so their true phase cannot leak.

    The arrays are shared between algorithms and read-only. Markers may share a position.
    Masks and `apply` make it with `designs.observing.observe`.
    """

    position: Annotated[NDArray[np.int64], along("variants")]  # base pairs, never decreasing
    cm: Annotated[NDArray[np.float64], along("variants")]  # never decreasing
    calls: Annotated[NDArray[np.int8], along("variants", "samples")]  # of the targets: 0, 1, 2 or MISSING
    # False where the targets' chip lacks the marker; all True without a panel.
    typed: Annotated[NDArray[np.bool_], along("variants")]
    # None where the targets can only learn from each other.
    # Complete and phased for an algorithm that names a preparation; for others it may be neither.
    panel: Annotated[NDArray[np.int8] | None, along("variants", "panel_samples", "ploidy")] = None
    # The heterozygous calls whose phase is known, for the preparation to keep.
    # None where the population has none, or where the panel is not going to be phased.
    panel_phased: Annotated[NDArray[np.bool_] | None, along("variants", "panel_samples")] = None
    # Where the targets are on several chips: each one's chip, and the markers of each. `typed` is then their union.
    # An algorithm never meets these, since `imputation.stages` gives it one chip at a time.
    chip_index: Annotated[NDArray[np.int32] | None, along("samples")] = None
    chip_typed: Annotated[NDArray[np.bool_] | None, along("variants", "chips")] = None
    # On a sex chromosome, the copies that each sample has: 0, 1 or 2. None on an autosome, and -1 at an autosome's
    # markers that another assembly puts among them. One copy is shown as a homozygote. An algorithm may ignore these.
    ploidy: Annotated[NDArray[np.int8] | None, along("variants", "samples")] = None
    panel_ploidy: Annotated[NDArray[np.int8] | None, along("variants", "panel_samples")] = None
    # Where samples are related: each individual's sire and dam as earlier rows, or -1; and the row of each sample.
    # Individuals that are no sample connect the others. An algorithm that reads these declares `uses_pedigree`.
    pedigree: Annotated[NDArray[np.int32] | None, along("individuals", "parents")] = None
    pedigree_row: Annotated[NDArray[np.int32] | None, along("samples")] = None
    panel_pedigree_row: Annotated[NDArray[np.int32] | None, along("panel_samples")] = None
    # Where the targets were sequenced: the reads of either allele, or MISSING for a call that is a fact without them.
    # A call that has reads is only their likeliest genotype. An algorithm that `uses_reads` may change it.
    reads: Annotated[NDArray[np.int16] | None, along("variants", "samples", "alleles")] = None
    # Of a window: the markers whose answers count. The others flank them. None for a whole chromosome.
    in_core: Annotated[NDArray[np.bool_] | None, along("variants")] = None
    # For a `lean` algorithm: a place for work that holds for the next windows too, which have the same typed markers.
    # Where there is one, nothing is asked of the calls that are imputed outside the core.
    shared: dict[Hashable, object] | None = None

    def __post_init__(self) -> None:
        for array in arrays_of(self).values():
            array.flags.writeable = False

    @property
    def counted(self) -> NDArray[np.bool_]:
        """Whether the answer at each marker counts."""
        return np.ones(len(self.position), bool) if self.in_core is None else self.in_core

    @property
    def facts(self) -> NDArray[np.int8]:
        """The calls that must come back as they are: all but those that have reads, which are MISSING here."""
        return self.calls if self.reads is None else np.where(self.reads[..., 0] < 0, self.calls, np.int8(MISSING))

    @property
    def pedigree_rows(self) -> NDArray[np.int32]:
        """The `pedigree_row` of the targets, and after them of the panel."""
        return np.concatenate([rows for rows in (self.pedigree_row, self.panel_pedigree_row) if rows is not None])


@dataclass(frozen=True)
class Estimate:
    """Every call of the targets. Observed calls come back as they were, unless their reads were weighed."""

    calls: NDArray[np.int8]  # (markers, targets) 0, 1, 2; MISSING where the algorithm gives no answer
    dosage: NDArray[np.float32]  # (markers, targets) expected copies of the counted allele
    haplotypes: NDArray[np.int8] | None = None  # (markers, targets, 2), from algorithms that phase
    r2: NDArray[np.float32] | None = None  # (markers,) the algorithm's own estimate of its dosage r2
    chosen: Mapping[str, float] = field(default_factory=dict)  # numbers for the names in `Algorithm.reported`
    # (markers, targets) the chance of one copy. With the dosage, it gives that of each genotype.
    heterozygous: NDArray[np.float32] | None = None
