"""A float32 SIMD vector type for Numba, whose own vectoriser keeps a recursive filter's state in memory.

Vectors have the four operators of arithmetic. Each lane is computed alike,
so results do not depend on the number of lanes.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

from immersiveflow.core.audio import Samples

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
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at a flat ``index`` of a contiguous float32 array."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Set the vector that starts at a flat ``index`` of a contiguous float32 array."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return one value in every lane."""

    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


def _define(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(symbol, _lanes, _lanes)(lambda _, builder, __, args: getattr(builder, instruction)(*args))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _calling(name: str) -> Any:
    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}f32"), args)

    return generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, fused where the processor can."""
    return _lanes(_lanes, _lanes, _lanes), _calling("llvm.fmuladd")


@intrinsic
def square_root(_: Any, a: Any) -> Any:
    """Return the square root of each lane."""
    return _lanes(_lanes), _calling("llvm.sqrt")


@register_jitable
def aligned(size: int) -> Samples:
    """Return an empty float32 array that starts on a cache line, from which vectors load twice as fast."""
    memory = np.empty(size + 16, dtype=np.float32)
    return memory[-np.intp(memory.ctypes.data) % 64 // 4 :][:size]
