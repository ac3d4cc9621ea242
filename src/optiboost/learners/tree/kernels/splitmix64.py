"""Random numbers for kernels."""

import numpy as np

from optiboost.runtime.jit import inlined
from optiboost.runtime.pointers import Pointer

_STATE_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@inlined
def draw_uniform_at(seed: int, index: int) -> float:
    """Return the number in [0, 1) at `index` in the SplitMix64 stream of `seed`."""
    z = np.uint64(seed) + np.uint64(index + 1) * _STATE_INCREMENT
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    z = z ^ (z >> np.uint64(31))
    return np.int64(z >> np.uint64(11)) * 2.0**-53


@inlined
def draw_uniform(state: Pointer) -> float:
    """Return the next number in [0, 1), and advance `state`."""
    number = draw_uniform_at(state[0], 0)
    state[0] = np.uint64(state[0]) + _STATE_INCREMENT
    return number


@inlined
def draw_integer(state: Pointer, stop: int) -> int:
    """Return a uniform random integer in [0, `stop`)."""
    return np.int64(draw_uniform(state) * stop)  # type: ignore[return-value]
