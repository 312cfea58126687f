"""A tile: 64 neighbouring units of a reservoir in SIMD registers.

numba's own vectoriser handles only innermost loops, so a sum over an outer loop would pass through memory at each term.
A tile's arithmetic is that of `Channels`. No unit needs its neighbour's lane, so the units lie in their plain order.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from emotion.kernels.reservoir_weights import VIEWS
from emotion.kernels.simd import LANES, Channels, Typed, intrinsic, pack, unpack

TILE = 64


def _addresses(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> list[ir.Value]:
    """Where each register of the tile at `array[index]` lies, these being the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    indices = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in indices]
    number = cgutils.get_item_pointer(context, builder, array_type, array, index)
    first = builder.bitcast(number, Channels(array_type.dtype, TILE).register.as_pointer())
    return [cgutils.gep(builder, first, register) for register in range(TILE // LANES)]


@intrinsic
def load(_: Any, array: types.Array, index: types.BaseTuple) -> Typed:
    """The numbers from `array[index]` on. Nothing checks the bounds."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        addresses = _addresses(context, builder, signature, arguments)
        return pack(builder, [builder.load(address, align=4) for address in addresses])

    return Channels(array.dtype, TILE)(array, index), generate


@intrinsic
def store(_: Any, array: types.Array, index: types.BaseTuple, tile: Channels) -> Typed:
    """Overwrite the numbers from `array[index]` on."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments)
        for register, address in zip(unpack(builder, arguments[2]), addresses, strict=True):
            builder.store(register, address, align=4)

    return types.none(array, index, Channels(array.dtype, TILE)), generate


@intrinsic
def cycle(_: Any, array: types.Array, index: types.BaseTuple) -> Typed:
    """The `VIEWS` numbers from `array[index]` on, over and over."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        short = ir.VectorType(context.get_value_type(array.dtype), VIEWS)
        address = builder.bitcast(_addresses(context, builder, signature, arguments)[0], short.as_pointer())
        order = ir.VectorType(ir.IntType(32), LANES)([lane % VIEWS for lane in range(LANES)])
        register = builder.shuffle_vector(builder.load(address, align=4), short(None), order)
        return pack(builder, [register] * (TILE // LANES))

    return Channels(array.dtype, TILE)(array, index), generate


@intrinsic
def widen(_: Any, tile: Channels) -> Typed:
    """The same numbers in double precision."""
    wide = Channels(types.float64, TILE)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
        return pack(builder, [builder.fpext(register, wide.register) for register in unpack(builder, arguments[0])])

    return wide(tile), generate
