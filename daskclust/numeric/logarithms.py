"""log1p and arcsinh without branches or library calls, so that LLVM vectorises a loop over them.

Each computes in its argument's precision, and is accurate to 4 ulp. Call them from strict kernels
only: other flags let a loop's vector body and its remainder round differently.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_strict_kernel

_SERIES_LENGTHS = {32: 4, 64: 9}  # by bit width; the next term is below the rounding error
_LARGE_VALUE = 2.0**30  # above it, arcsinh(x) rounds to log(2x)
_LOG_2 = np.log(2)


@cast(Any, extending.intrinsic)
def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, fused in vector and scalar code alike if the processor can."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(values[0].type, [values[0].type] * 3)
        function = builder.module.declare_intrinsic("llvm.fmuladd", [values[0].type], function_type)
        return builder.call(function, values)

    return a(a, a, a), generate


def _define_by_dtype(create_function: Callable[[Any], Any]) -> Any:
    """Return a function for kernels, which is `create_function(float_type)` inlined."""

    def create_overload(value: Any) -> Any:
        return create_function(np.dtype(value.name).type)

    options: Any = {"forceinline": True, "error_model": "numpy", "fastmath": False}
    return extending.overload(create_overload, jit_options=options)(create_overload)


def _create_log1p(float_type: Any) -> Any:
    bit_width, mantissa_bits = np.finfo(float_type).bits, np.finfo(float_type).nmant
    int_type = np.dtype(f"int{bit_width}").type
    one, half, quarter, log_2, nan, infinity = map(
        float_type, (1, 0.5, 0.25, _LOG_2, np.nan, np.inf)
    )
    lower_bits, four_bits = (float_type(x).view(int_type) for x in (0.5**0.5, 4))
    first, *coefficients = (
        float_type(0.25**n / (2 * n + 1)) for n in range(_SERIES_LENGTHS[bit_width], 0, -1)
    )
    others = tuple(coefficients)

    def compute(value: Any) -> Any:
        # 1 + value = 2**exponent * (1 + reduced), with 1 + reduced from √½ to √2.
        exponent = int_type(float_type(one + value).view(int_type) - lower_bits) >> mantissa_bits
        shift = exponent << mantissa_bits
        # Scaling the two terms separately keeps the low bits that their sum loses.
        scaled_value = int_type(float_type(value).view(int_type) - shift).view(float_type)
        scaled_four = int_type(four_bits - shift).view(float_type)  # unlike 1, never subnormal
        reduced = scaled_value + _multiply_add(quarter, scaled_four, -one)
        # log1p(reduced) = 2 artanh(ratio / 2), by its Taylor series.
        ratio = reduced / _multiply_add(half, reduced, one)
        squared, series = ratio * ratio, first
        for coefficient in others:
            series = _multiply_add(series, squared, coefficient)
        logarithm = _multiply_add(ratio * squared, series, ratio)
        result = _multiply_add(float_type(np.int32(exponent)), log_2, logarithm)
        return result if (value > -one) & (value < infinity) else nan

    return compute


def _create_arcsinh(float_type: Any) -> Any:
    zero, one, log_2, large_value = map(float_type, (0, 1, _LOG_2, _LARGE_VALUE))

    def compute(value: Any) -> Any:
        magnitude = abs(value)
        squared, is_large = magnitude * magnitude, magnitude > large_value
        excess = squared / (one + np.sqrt(one + squared))  # √(1 + x²) - 1, without cancellation
        result = compute_log1p(magnitude + (-one if is_large else excess))
        return np.copysign(result + (log_2 if is_large else zero), value)

    return compute


# Both return NaN for a value that is not finite, and log1p also for one of -1 or less.
compute_log1p = _define_by_dtype(_create_log1p)
compute_arcsinh = _define_by_dtype(_create_arcsinh)


@compile_strict_kernel
def write_log1p(values: Array, out: Array) -> bool:
    """Fill the flat array `out`. Return whether a finite value gave NaN."""
    has_invalid = False
    for index in range(len(values)):
        value = values[index]
        out[index] = compute_log1p(value)
        has_invalid |= (value <= np.float32(-1)) & np.isfinite(value)
    return has_invalid


@compile_strict_kernel
def write_arcsinh(values: Array, factor: Any, out: Array) -> bool:
    """Fill the flat array `out` with arcsinh(values * factor). Return whether one overflowed."""
    has_overflow = False
    for index in range(len(values)):
        value = values[index]
        out[index] = compute_arcsinh(value * factor)
        has_overflow |= np.isfinite(value) & ~np.isfinite(value * factor)
    return has_overflow
