"""The reservoir on CUDA: one launch, with one program for each reservoir and item, and the state in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from emotion.kernels.reservoir_weights import VIEWS, Weights


def encode(features: Tensor, frames: Tensor, weights: Weights, washout: int, last: bool, views: Tensor) -> Tensor:
    batch, time, stride = features.shape
    reservoirs, width, units = weights.inputs.shape
    embeddings = features.new_empty(batch, reservoirs, units if last else 2 * units)
    tensors = [tensor.contiguous() for tensor in (features, frames, views, *weights)]
    settings = specialisation(units, width, weights.offsets.shape[1], last)
    with torch.cuda.device_of(features):
        kernel[(batch * reservoirs,)](*tensors, embeddings, time, stride, reservoirs, washout, **settings)
    return embeddings


def specialisation(units: int, width: int, links: int, last: bool) -> dict[str, int]:
    """What the kernel is compiled for. Up to 128 units fit one warp, whose threads exchange states with no barrier."""
    block = max(32, triton.next_power_of_2(units))
    warps = 1 if block <= 128 else block // 64
    sizes = {"UNITS": units, "WIDTH": width, "LINKS": links, "VIEWS": VIEWS, "BLOCK": block}
    return {**sizes, "LAST": last, "num_warps": warps}


@triton.jit(do_not_specialize=["time", "stride", "reservoirs", "washout"])
def kernel(  # type: ignore[no-untyped-def]  # Triton reads annotations as its own types.
    features,
    frames,
    views,
    columns,
    inputs,
    offsets,
    diagonals,
    biases,
    starts,
    leak_rates,
    backward,
    embeddings,
    time,
    stride,
    reservoirs,
    washout,
    UNITS: tl.constexpr,
    WIDTH: tl.constexpr,
    LINKS: tl.constexpr,
    VIEWS: tl.constexpr,
    BLOCK: tl.constexpr,
    LAST: tl.constexpr,
):
    run = tl.program_id(0).to(tl.int64)
    item, reservoir = run // reservoirs, run % reservoirs
    unit = tl.arange(0, BLOCK)
    real = unit < UNITS
    columns += reservoir * WIDTH
    inputs += reservoir * WIDTH * UNITS + unit
    offsets += reservoir * LINKS
    diagonals += reservoir * LINKS * UNITS + unit

    # Checking the lengths on the host would wait for the device.
    length = tl.minimum(tl.maximum(tl.load(frames + item), 0), time).to(tl.int32)
    warm_up = tl.minimum(washout, length)
    leak_rate = tl.load(leak_rates + reservoir)
    from_end = tl.load(backward + reservoir)
    bias = tl.load(biases + reservoir * UNITS + unit, real, 0.0)
    state = tl.load(starts + reservoir * UNITS + unit, real, 0.0)
    mass = tl.zeros([BLOCK], tl.float64)
    total = tl.zeros([BLOCK], tl.float64)
    squares = tl.zeros([BLOCK], tl.float64)

    for step in range(warm_up + length):
        position = tl.where(step < warm_up, step, step - warm_up)
        frame = item * time + tl.where(from_end, length - 1 - position, position)
        drive = bias
        for row in tl.range(WIDTH, loop_unroll_factor=8):
            column = tl.load(columns + row)
            value = tl.load(features + frame * stride + column, column >= 0, 0.0)
            drive += tl.load(inputs + row * UNITS, real, 0.0) * value
        for link in tl.range(LINKS, loop_unroll_factor=8):
            source = (unit + tl.load(offsets + link)).to(tl.uint32) % UNITS
            drive += tl.load(diagonals + link * UNITS, real, 0.0) * tl.gather(state, source.to(tl.int32), 0)
        state += leak_rate * (2 * tl.sigmoid(2 * drive) - 1 - state)
        if not LAST:
            emphasis = tl.load(views + frame * VIEWS + unit % VIEWS, step >= warm_up, 0.0).to(tl.float64)
            precise = state.to(tl.float64)
            mass += emphasis
            total += emphasis * precise
            squares += emphasis * precise * precise

    if LAST:
        tl.store(embeddings + run * UNITS + unit, state, real)
    else:
        mean = total / mass
        variance = (squares / mass - mean * mean).to(tl.float32)
        tl.store(embeddings + run * 2 * UNITS + unit, mean.to(tl.float32), real)
        tl.store(embeddings + (run * 2 + 1) * UNITS + unit, tl.sqrt(tl.where(variance < 0, 0.0, variance)), real)
