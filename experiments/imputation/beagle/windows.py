"""`window = "auto"`: Beagle 5's default where it works, and a wider window where it would not."""

import math

import numpy as np
from numpy.typing import NDArray

DEFAULT_WINDOW = 40  # cM
MOST_IN_WINDOW = 50_000  # markers; memory follows the window, so a denser chromosome gets the narrowest that works


def windows_to_try(cm: NDArray[np.float64], typed: NDArray[np.bool_], overlap: float) -> list[float]:
    """List one or two windows in cM, for markers at `cm` of which the targets have those that are `typed`.

    The last holds the whole chromosome. It is in reserve, since each version cuts its windows a little differently.

    >>> cm = np.arange(0, 60.3, 0.1)
    >>> windows_to_try(cm, cm >= 0, overlap=2), windows_to_try(cm, cm < 39, overlap=2)
    ([40.0, 70.0], [70.0])
    """
    whole = holding(cm[-1] - cm[0], overlap)
    narrower = range(DEFAULT_WINDOW, whole, 10)
    if len(cm) <= MOST_IN_WINDOW:  # memory is no concern, so it is the default or the whole
        narrower = narrower[:1]
    promising = [float(w) for w in narrower if w >= 1.1 * overlap and _is_promising(cm, cm[typed], w, overlap)]
    return [*promising[:1], float(whole)]


def holding(length: float, overlap: float) -> int:
    """Find a round window that holds a chromosome of `length` cM. A far wider one can overflow Beagle's base pairs."""
    least = max(length + 0.01, 1.1 * overlap, DEFAULT_WINDOW - 1)
    return 10 * math.floor(least / 10 + 1)


def _is_promising(cm: NDArray[np.float64], typed_cm: NDArray[np.float64], window: float, overlap: float) -> bool:
    """Tell whether each window brings two new typed markers. With fewer, Beagle crashes or leaves markers out."""
    ends = np.arange(cm[0] + window, cm[-1] + 1e-6, window - overlap)
    first_window = np.searchsorted(ends, typed_cm, side="right")  # of each typed marker
    return bool(np.bincount(first_window, minlength=len(ends) + 1).min() >= 2)
