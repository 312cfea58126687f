"""numba's compiler, with a cache on disk wherever one can be kept."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit(cache=True, nogil=True)`, which would raise if no folder is writable or the disk is full."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            kernel._cache = _OptionalCache(function)
        return kernel

    return decorate
