"""What an imputer is given, what is kept from it and what it returns, for one chromosome."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Observed:
    """All that an algorithm may see. Targets are allele counts, so their true phase cannot leak.

    The arrays are shared between algorithms and read-only. Markers may share a position.
    """

    position: NDArray[np.int64]  # (markers,) base pairs, never decreasing
    cm: NDArray[np.float64]  # (markers,) never decreasing
    calls: NDArray[np.int8]  # (markers, targets) 0, 1, 2 or MISSING
    typed: NDArray[np.bool_]  # (markers,) False where the targets' chip lacks the marker; all True without a panel
    # (markers, panel samples, 2), or None where the targets can only learn from each other.
    # Complete and phased for an algorithm that names a preparation; for others it may be neither.
    panel: NDArray[np.int8] | None = None
    # (markers, panel samples) the heterozygous calls whose phase is known, for the preparation to keep.
    # None where there are none, or where the panel is not going to be phased.
    panel_phased: NDArray[np.bool_] | None = None

    def __post_init__(self) -> None:
        for array in (self.position, self.cm, self.calls, self.typed, self.panel, self.panel_phased):
            if array is not None:
                array.flags.writeable = False


@dataclass(frozen=True)
class Estimate:
    """Every call of the targets. Observed calls come back as they were."""

    calls: NDArray[np.int8]  # (markers, targets) 0, 1, 2; MISSING where the algorithm gives no answer
    dosage: NDArray[np.float32]  # (markers, targets) expected copies of the counted allele
    haplotypes: NDArray[np.int8] | None = None  # (markers, targets, 2), from algorithms that phase
    r2: NDArray[np.float32] | None = None  # (markers,) the algorithm's own estimate of its dosage r2
    chosen: Mapping[str, float] = field(default_factory=dict)  # numbers for the names in `Algorithm.reported`
