"""Overrides of Numba's internals. They only save time, and are imported only on a tested version of Numba."""
