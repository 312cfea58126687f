"""A numba type that keeps one number for each of some channels, such as the cochlea's, in SIMD registers.

LLVM vectorises a loop over channels only through memory, where a load from a neighbour waits for the stores before it.
Here the channels are dealt out like cards: with R registers, channel c lies in lane c // R of register c % R. So a
channel's neighbours lie in the same lane of the registers beside its own, and only the end registers need a shuffle.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

#: LLVM splits a register in two or four where the processor's are narrower.
LANES = 16
#: Lets a product and a sum become one instruction.
FUSED = ("contract",)

#: numba's stubs would make callers pass the typing context, which numba itself supplies.
intrinsic: Any = extending.intrinsic

Registers = list[ir.Value]
Typed = tuple[Any, Callable[..., Any]]


class Channels(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        super().__init__(f"Channels({dtype}, {count})")
        self.dtype = dtype
        self.count = count
        self.registers = -(-count // LANES)
        self.register = ir.VectorType(ir.FloatType() if dtype == types.float32 else ir.DoubleType(), LANES)

    def place(self, channel: int) -> tuple[int, int]:
        """A channel's register and lane."""
        return channel % self.registers, channel // self.registers


@register_model(Channels)
class ChannelsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Channels) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.register, kind.registers))


def _integer(number: int) -> ir.Constant:
    return ir.IntType(32)(number)


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), LANES)(lanes))


def unpack(builder: ir.IRBuilder, channels: ir.Value) -> Registers:
    return [builder.extract_value(channels, index) for index in range(channels.type.count)]


def pack(builder: ir.IRBuilder, registers: Registers) -> ir.Value:
    channels = ir.ArrayType(registers[0].type, len(registers))(None)
    for index, register in enumerate(registers):
        channels = builder.insert_value(channels, register, index)
    return channels


def _define_elementwise(function: Callable[..., Any], emit: Callable[..., ir.Value]) -> None:
    """Let `function` take channels, and then either channels or one number for all of them."""

    @type_callable(function)
    def result_type(_: Any) -> Callable[..., Channels | None]:
        return lambda left, right: left if isinstance(left, Channels) else None

    @lower_builtin(function, Channels, Channels)
    @lower_builtin(function, Channels, types.Number)
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        (kind, right_kind), (left, right) = signature.args, arguments
        if right_kind != kind:
            number = context.cast(builder, right, right_kind, kind.dtype)
            register = builder.insert_element(kind.register(None), number, _integer(0))
            right = pack(builder, [shuffle(builder, register, register, [0] * LANES)] * kind.registers)
        pairs = zip(unpack(builder, left), unpack(builder, right), strict=True)
        return pack(builder, [emit(builder, *pair) for pair in pairs])


def at_least(channels: Any, floor: Any) -> Any:
    """max(channels, floor), in compiled code only. A NaN stays one."""


def at_most(channels: Any, ceiling: Any) -> Any:
    """min(channels, ceiling), in compiled code only. A NaN stays one."""


_define_elementwise(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=FUSED))
_define_elementwise(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=FUSED))
_define_elementwise(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=FUSED))
_define_elementwise(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define_elementwise(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
_define_elementwise(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))


@intrinsic
def load(_: Any, row: types.Array, channels: types.UniTuple) -> Typed:
    """Read a contiguous row. The channels come as a tuple, since numba knows a tuple's length when it compiles."""
    kind = Channels(row.dtype, len(channels))

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
        # The caller needs an aligned stack of its own, or each register that it spills straddles two cache lines.
        builder.function.attributes.add("noinline")
        builder.function.attributes.alignstack = 64
        data = context.make_array(row)(context, builder, arguments[0]).data
        registers = [kind.register(None)] * kind.registers
        for channel in range(kind.count):
            register, lane = kind.place(channel)
            number = builder.load(builder.gep(data, [_integer(channel)]))
            registers[register] = builder.insert_element(registers[register], number, _integer(lane))
        return pack(builder, registers)

    return kind(row, channels), generate


@intrinsic(prefer_literal=True)
def store(_: Any, row: types.Array, channels: Channels, first: types.IntegerLiteral) -> Typed:
    """row[:] = channels[first:], for a contiguous row."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> None:
        data = context.make_array(row)(context, builder, arguments[0]).data
        registers = unpack(builder, arguments[1])
        for column, channel in enumerate(range(first.literal_value, channels.count)):
            register, lane = channels.place(channel)
            number = builder.extract_element(registers[register], _integer(lane))
            builder.store(number, builder.gep(data, [_integer(column)]))

    return types.none(row, channels, first), generate


@intrinsic(prefer_literal=True)
def replace(_: Any, channels: Channels, channel: types.IntegerLiteral, number: types.Number) -> Typed:
    """The channels, with one of them set to the number."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
        registers = unpack(builder, arguments[0])
        register, lane = channels.place(channel.literal_value)
        registers[register] = builder.insert_element(registers[register], arguments[2], _integer(lane))
        return pack(builder, registers)

    return channels(channels, channel, channels.dtype), generate


@intrinsic(prefer_literal=True)
def neighbour(_: Any, channels: Channels, step: types.IntegerLiteral) -> Typed:
    """y[c] = channels[c + step], for a step of ±1. The channel at the edge is its own neighbour."""
    edges = (0,) if step.literal_value < 0 else (channels.count - 1, channels.registers * LANES - 1)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
        registers = unpack(builder, arguments[0])
        shifted = []
        for index, own in enumerate(registers):
            other = registers[(index + step.literal_value) % channels.registers]
            held = range(index, channels.registers * LANES, channels.registers)
            lanes = [
                lane if channel in edges else LANES + channels.place(channel + step.literal_value)[1]
                for lane, channel in enumerate(held)
            ]
            shifted.append(shuffle(builder, own, other, lanes))
        return pack(builder, shifted)

    return channels(channels, step), generate


@intrinsic
def affine_scan(_: Any, gains: Channels, offsets: Channels) -> Typed:
    """y[c] = gains[c]·y[c − 1] + offsets[c], from y[−1] = 0.

    Each lane first solves its own run of channels. Doubling steps then carry the runs' last values across the lanes.
    The products of gains do not change from sample to sample, so LLVM moves them out of the caller's loop.
    """

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
        def chain(earlier: Registers, later: Registers) -> Registers:
            gain, offset = (builder.fmul(later[0], part, flags=FUSED) for part in earlier)
            return [gain, builder.fadd(offset, later[1], flags=FUSED)]

        def lanes_before(run: Registers, distance: int) -> Registers:
            lanes = list(range(LANES - distance, 2 * LANES - distance))
            return [shuffle(builder, gains.register(None), part, lanes) for part in run]

        runs: list[Registers] = []
        for step in zip(*(unpack(builder, argument) for argument in arguments), strict=True):
            runs.append(chain(runs[-1], list(step)) if runs else list(step))
        whole = runs[-1]
        for doubling in range(LANES.bit_length() - 1):
            whole = chain(lanes_before(whole, 2**doubling), whole)
        entering = lanes_before(whole, 1)
        return pack(builder, [chain(entering, run)[1] for run in runs[:-1]] + [whole[1]])

    return offsets(gains, offsets), generate
