"""Vectors of 64 numbers for numba, which LLVM keeps in whatever SIMD registers the processor has.

numba's own vectoriser handles only innermost loops, so a sum over an outer loop would pass through memory at each term.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from emotion.kernels.reservoir_weights import VIEWS

LANES = 64

# numba's type hints would have callers pass an intrinsic's first parameter, which numba itself supplies.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the vector that starts at `array[index]`, these being the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    indices = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in indices]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(Vector(array_type.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The numbers from `array[index]` on. The index is a tuple, and nothing checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return Vector(array.dtype)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Overwrite the numbers from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, index, Vector(array.dtype)), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in every lane, in single precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(blank, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))

    return Vector(types.float32)(types.float32), generate


@intrinsic
def cycle(_: Any, array: Any, index: Any) -> Any:
    """The `VIEWS` numbers from `array[index]` on, over and over."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        short = ir.VectorType(context.get_value_type(array.dtype), VIEWS)
        address = builder.bitcast(_address(context, builder, signature, arguments), short.as_pointer())
        order = ir.VectorType(ir.IntType(32), LANES)([lane % VIEWS for lane in range(LANES)])
        return builder.shuffle_vector(builder.load(address, align=4), short(ir.Undefined), order)

    return Vector(array.dtype)(array, index), generate


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    """The same numbers in double precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(signature.return_type))

    return Vector(types.float64)(vector), generate


@intrinsic
def clip(_: Any, vector: Any, low: Any, high: Any) -> Any:
    """Each lane brought between its bounds. NaN stays NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lowest, highest = arguments
        value = builder.select(builder.fcmp_ordered(">", lowest, value), lowest, value)
        return builder.select(builder.fcmp_ordered("<", highest, value), highest, value)

    return vector(vector, low, high), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])  # Allows fused multiply-add.

        return left(left, right), generate

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's.
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) and left == right else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
