"""Vectorised root finding by Chandrupatla's method.

It bisects, except where inverse quadratic interpolation is safe, and needs about a quarter of
bisection's evaluations. SciPy has it too, but importing its optimisers takes longer than a fit.
"""

from collections.abc import Callable

import numpy as np

from daskclust.core.model import Array

_PRECISION = 2.0**-41  # of the initial bracket's width
_MAX_ITER = 100


def find_roots(function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Return the root of each entry of `function`, which increases from `low` to `high`."""
    tol = np.maximum(_PRECISION * (high - low), np.spacing(np.maximum(abs(low), abs(high))))
    a, b, fa, fb = low, high, function(low), function(high)  # a is always the newest point
    fraction = np.full(low.shape, 0.5)
    for _ in range(_MAX_ITER):
        is_active = (abs(b - a) > 2 * tol) & (fa != 0)
        if not is_active.any():
            break
        with np.errstate(all="ignore"):  # converged entries divide by zero, and are not used
            margin = tol / abs(b - a)
            new = np.where(is_active, a + fraction.clip(margin, 1 - margin) * (b - a), a)
            value = function(new)
            is_same_sign = np.sign(value) == np.sign(fa)
            c, fc = np.where(is_same_sign, a, b), np.where(is_same_sign, fa, fb)
            b, fb = np.where(is_same_sign, b, a), np.where(is_same_sign, fb, fa)
            a, fa = new, value
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            is_safe = (phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi)
            interpolated = fa / (fb - fa) * (fc / (fb - fc))
            interpolated += (c - a) / (b - a) * (fa / (fc - fa)) * (fb / (fc - fb))
            fraction = np.where(is_safe, interpolated, 0.5)
    return a
