"""A float32 SIMD vector type for Numba, whose own vectoriser keeps a recursive filter's state in memory.

Each lane is computed alike, so results do not depend on the number of lanes.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    """The type as Numba sees it."""


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType("lanes")


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The ``index``-th vector of a contiguous float32 array."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Set the ``index``-th vector of a contiguous float32 array."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    """``a + b``."""
    return _lanes(_lanes, _lanes), lambda _context, builder, _, args: builder.fadd(*args)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    """``a * b``."""
    return _lanes(_lanes, _lanes), lambda _context, builder, _, args: builder.fmul(*args)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, fused where the processor can."""

    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), args
        )

    return _lanes(_lanes, _lanes, _lanes), generate
