"""How inner loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable)

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


class _OptionalCache(FunctionCache):
    """Numba's cache, but a disk that is full or fails costs only the time to compile."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, so it may now point at an earlier release's code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def kernel(function: F) -> F:
    """Have numba compile a function on its first use, and cache the result on disk if it can.

    Sums may be reordered, so that loops vectorise. Division by zero gives inf or NaN, as in numpy.
    """
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # a shared installation and a read-only home leave nowhere for the cache
        compiled._cache = _OptionalCache(function)  # as `cache=True` does with numba's own
    return cast(F, compiled)


def inlined(function: F) -> F:
    """Have numba copy a small function into the kernels that call it, where a call would cost more than its work.

    It must not make arrays, since it counts no references to them. That counting can take most of a kernel's time.
    """
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "_nrt": False}
    return cast(F, numba.njit(**options)(function))
