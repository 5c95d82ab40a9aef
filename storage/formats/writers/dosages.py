"""Dosages as every format has them: in hundredths of a copy."""

import numpy as np
from numpy.typing import NDArray

NO_DOSAGE = 201
DOSAGE_TEXTS = [*(f"{value / 100:g}" for value in range(NO_DOSAGE)), ""]  # by `hundredths`


def hundredths(dosage: NDArray[np.floating]) -> NDArray[np.uint8]:
    """Round dosages. An unknown one becomes NO_DOSAGE."""
    return np.fmin(np.rint(100 * dosage.clip(0, 2)), NO_DOSAGE).astype(np.uint8)


def rounded(dosage: NDArray[np.floating]) -> NDArray[np.float32]:
    """Round dosages to the values that a VCF shows."""
    return _VALUES[hundredths(dosage)]


_VALUES = np.append(np.arange(NO_DOSAGE) / 100, np.nan).astype(np.float32)
