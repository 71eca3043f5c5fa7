"""The integer hash of the kernels."""

import numpy as np

from daskclust.numeric.jit import compile_inline


@compile_inline
def mix_bits(value: int | np.integer) -> np.uint64:
    """Apply SplitMix64's finaliser: each input bit changes half the output bits."""
    mixed = np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))
