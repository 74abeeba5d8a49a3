"""How gridlens compiles its inner loops."""

from numba import njit

compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
"""Sums may be reordered, which lets them use vector instructions. NaN and infinity keep their meaning."""
