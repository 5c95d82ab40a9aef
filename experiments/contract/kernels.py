"""How inner loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable)


def kernel(function: F) -> F:
    """Have numba compile a function on its first use, and cache the result on disk.

    Sums may be reordered, so that loops vectorise. Division by zero gives inf or NaN, as in numpy.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # a shared installation and a read-only home leave nowhere for the cache
        return cast(F, numba.njit(**options)(function))
