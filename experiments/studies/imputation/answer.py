"""What the imputation study keeps from its algorithms."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ....storage.dimensions import along
from ...contract.observed import Observed


@dataclass(frozen=True)
class Answer:
    """What a mask hid. Its samples are the targets."""

    calls: Annotated[NDArray[np.int8], along("variants", "samples")]  # the true allele counts
    hidden: Annotated[NDArray[np.bool_], along("variants", "samples")]  # never True where the truth is missing
    markers: Annotated[slice | NDArray[np.intp], along("variants")]  # rows of the truth store; a slice cannot be cut
    targets: Annotated[NDArray[np.intp], along("samples")]  # columns of the truth store
    n_samples: int  # of the truth store
    # Of the counted allele in the whole population, whoever the targets are.
    frequency: Annotated[NDArray[np.float64], along("variants")]
    # Which haplotype, 1 or 2, has a heterozygote's counted allele; 0 where that is not known.
    phase: Annotated[NDArray[np.int8] | None, along("variants", "samples")] = None
    whole_markers: bool = False  # the hidden calls are those of untyped markers
    in_core: Annotated[NDArray[np.bool_] | None, along("variants")] = None  # of a window; nothing else is hidden


Masked = tuple[Observed, Answer]  # a chromosome or a window, once a mask has hidden part of it
