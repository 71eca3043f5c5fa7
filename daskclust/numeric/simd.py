"""SIMD vectors of float32 as a Numba type, with eight lanes or the processor's full width.

LLVM vectorises inner loops only, and so cannot keep a tile of sums in registers. These intrinsics
are its portable vector instructions. None checks bounds.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils  # the helpers that Numba's extension guide uses

_features = vars(config)["CPU_FEATURES"]  # set by NUMBA_CPU_NAME or NUMBA_CPU_FEATURES
if _features is None:
    _features = binding.get_host_cpu_features().flatten() if vars(config)["ENABLE_AVX"] else ""

LANES = 8
WIDE_LANES = 16 if "+avx512f" in _features else LANES  # the kernel cache is per processor too
_INT32 = ir.IntType(32)
_INDICES = ir.VectorType(_INT32, LANES)
# Each round swaps blocks of 1, 2 or 4 lanes between pairs of vectors.
_TRANSPOSE_ROUNDS = (
    (1, [0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15]),
    (2, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
    (4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
)


class _Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(name=f"float32x{lanes}")
        self.lanes = lanes


@extending.register_model(_Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def _define_intrinsic(get_signature: Callable[..., Any]) -> Callable[[Any], Any]:
    """Turn `emit(builder, *values)` into a function that kernels call without `builder`.

    `get_signature` maps the argument types to a signature. An array arrives as Numba's structure.
    """

    def decorate(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = (
                context.make_array(t)(context, builder, x) if isinstance(t, types.Array) else x
                for t, x in zip(signature.args, args, strict=True)
            )
            return emit(builder, *values)

        return extending.intrinsic(wraps(emit)(lambda _, *args: (get_signature(*args), generate)))

    return decorate


def _get_address(builder: Any, array: Any, offset: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(array.data.type.pointee, lanes)
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _emit_splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, lanes)([0] * lanes))


def _emit_swap(builder: Any, vector: Any, distance: int) -> Any:
    return builder.shuffle_vector(vector, vector, _INDICES([i ^ distance for i in range(LANES)]))


def _emit_select(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _emit_mask(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(comparison, a, b), ir.IntType(LANES))
    return builder.zext(bits, cgutils.intp_t)


def _create_constructors(lanes: int) -> tuple[Any, Any]:
    """Return `load` and `splat`. The other intrinsics take the width of their arguments."""

    @_define_intrinsic(lambda array, _: _Vector(lanes)(array, types.intp))
    def load(builder: Any, array: Any, offset: Any) -> Any:
        """Load values of a C-order float32 array from a flat offset."""
        return builder.load(_get_address(builder, array, offset, lanes), align=4)

    @_define_intrinsic(lambda _: _Vector(lanes)(types.float32))
    def splat(builder: Any, value: Any) -> Any:
        """Broadcast `value` to every lane."""
        return _emit_splat(builder, value, lanes)

    return load, splat


_define_binary = _define_intrinsic(lambda a, _: a(a, a))
_define_mask = _define_intrinsic(lambda a, _: types.intp(a, a))

load, splat = _create_constructors(LANES)
load_wide, splat_wide = _create_constructors(WIDE_LANES)
subtract = _define_binary(lambda builder, a, b: builder.fsub(a, b))
minimum = _define_binary(lambda builder, a, b: _emit_select(builder, "<", a, b))
maximum = _define_binary(lambda builder, a, b: _emit_select(builder, ">", a, b))
# Bit i of a mask is the result of the comparison in lane i.
mask_less = _define_mask(lambda builder, a, b: _emit_mask(builder, "<", a, b))
mask_equal = _define_mask(lambda builder, a, b: _emit_mask(builder, "==", a, b))


@_define_intrinsic(lambda left, i, right, j: _Vector(LANES)(left, types.intp, right, types.intp))
def load_difference(builder: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """Subtract eight values from flat offsets `i` and `j` in their own type. Round to float32."""
    a = builder.load(_get_address(builder, left, i), align=4)
    b = builder.load(_get_address(builder, right, j), align=4)
    return builder.fptrunc(builder.fsub(a, b), ir.VectorType(ir.FloatType(), LANES))


@_define_intrinsic(lambda array, _, vector: types.void(array, types.intp, vector))
def store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _get_address(builder, array, offset, vector.type.count), align=4)


@_define_intrinsic(lambda array, i, j, vectors: types.void(array, types.intp, types.intp, vectors))
def store_transposed(builder: Any, array: Any, offset: Any, stride: Any, vectors: Any) -> None:
    """Store lane j of a tuple of eight vectors at offset + j * stride."""
    matrix = cgutils.unpack_tuple(builder, vectors)
    for distance, low, high in _TRANSPOSE_ROUNDS:
        for i in (i for i in range(LANES) if not i & distance):
            pair = matrix[i], matrix[i + distance]
            matrix[i] = builder.shuffle_vector(*pair, _INDICES(low))
            matrix[i + distance] = builder.shuffle_vector(*pair, _INDICES(high))
    for vector in matrix:
        builder.store(vector, _get_address(builder, array, offset), align=4)
        offset = builder.add(offset, stride)


@_define_intrinsic(lambda a, *_: a(a, a, a))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c."""
    signature, name = ir.FunctionType(a.type, [a.type] * 3), f"llvm.fmuladd.v{a.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [a, b, c])


@_define_intrinsic(lambda a, *_: a(a, a, a, a))
def select_less(builder: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    """Return `if_less if a < b else otherwise` per lane."""
    return builder.select(builder.fcmp_ordered("<", a, b), if_less, otherwise)


@_define_intrinsic(lambda vector: vector(vector))
def reduce_minimum(builder: Any, vector: Any) -> Any:
    """Return the minimum of eight lanes in every lane. No lane may be NaN."""
    for distance in (1, 2, 4):
        vector = _emit_select(builder, "<", vector, _emit_swap(builder, vector, distance))
    return vector


@_define_intrinsic(lambda _: types.intp(types.intp))
def count_trailing_zeros(builder: Any, mask: Any) -> Any:
    """Return the first lane that is set in a non-zero `mask`."""
    return builder.cttz(mask, cgutils.true_bit)


@_define_intrinsic(lambda vector, _: vector(vector, types.intp))
def discard_lane(builder: Any, vector: Any, lane: Any) -> Any:
    """Return `vector` with infinity in `lane`, or unchanged if `lane` is not from 0 to 7."""
    index = _emit_splat(builder, builder.trunc(lane, _INT32), LANES)
    is_selected = builder.icmp_signed("==", index, _INDICES(list(range(LANES))))
    return builder.select(is_selected, vector.type([float("inf")] * LANES), vector)


@_define_intrinsic(lambda left, i, right, j: types.float64(left, types.intp, right, types.intp))
def compute_squared_distance(builder: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """Return the float64 squared distance of left[i] and right[j], in C order, summed in one order.

    LLVM's own vector loop beats scalar code from 32 columns, and this one from 8.
    """
    double, columns = ir.DoubleType(), builder.extract_value(left.shape, 1)

    def load_values(array: Any, row: Any, column: Any, result_type: Any) -> Any:
        offset = builder.add(builder.mul(row, columns), column)
        if result_type == double:
            address = builder.gep(array.data, [offset])
        else:
            address = _get_address(builder, array, offset)
        return builder.fpext(builder.load(address, align=4), result_type)

    def add_squares(start: Any, stop: Any, step: int, initial: Any) -> Any:
        total = cgutils.alloca_once_value(builder, initial)
        with cgutils.for_range_slice(builder, start, stop, columns.type(step)) as (column, _):
            a = load_values(left, i, column, initial.type)
            delta = builder.fsub(a, load_values(right, j, column, initial.type))
            builder.store(builder.fadd(builder.load(total), builder.fmul(delta, delta)), total)
        return builder.load(total)

    tail = builder.and_(columns, columns.type(-LANES))
    sums = add_squares(columns.type(0), tail, LANES, ir.VectorType(double, LANES)([0.0] * LANES))
    for distance in (4, 2, 1):
        sums = builder.fadd(sums, _emit_swap(builder, sums, distance))
    return add_squares(tail, columns, 1, builder.extract_element(sums, _INT32(0)))
