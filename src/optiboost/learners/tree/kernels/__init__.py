"""Numba kernels for trees. They take and return only arrays and scalars."""
