"""How gridlens compiles its inner loops."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiler(**options: Any) -> Callable[[Any], Any]:
    """`njit`, with the code kept on disk. An account that may write nowhere compiles in every process."""

    def compile_lazily(function: Any) -> Any:
        try:
            return njit(function, cache=True, nogil=True, **options)
        except RuntimeError:  # numba found no folder for its cache
            return njit(function, nogil=True, **options)

    return compile_lazily


compiled = compiler(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
"""Sums may be reordered, which lets them use vector instructions. NaN and infinity keep their meaning."""
