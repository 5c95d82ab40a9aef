"""What the imputation study keeps from its algorithms."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...contract.observed import Observed


@dataclass(frozen=True)
class Answer:
    """What a mask hid."""

    calls: NDArray[np.int8]  # (markers, targets) the true allele counts
    hidden: NDArray[np.bool_]  # (markers, targets) never True where the truth is missing
    markers: slice | NDArray[np.intp]  # rows of the truth store
    targets: NDArray[np.intp]  # columns of the truth store
    n_samples: int
    frequency: NDArray[np.float64]  # (markers,) of the counted allele in the whole population, whoever the targets are
    # (markers, targets) which haplotype, 1 or 2, has a heterozygote's counted allele; 0 where that is not known.
    phase: NDArray[np.int8] | None = None
    whole_markers: bool = False  # the hidden calls are those of untyped markers


Part = tuple[Observed, Answer]
