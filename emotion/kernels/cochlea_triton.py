"""The cochlea on CUDA: one launch, with a warp to a clip and all of the state in registers.

The channels are dealt out as on the CPU. They form a tuple of R rows, and channel c lies in lane c // R of row c % R.
Most neighbours are then in the same thread, so a sample costs 15 exchanges between threads for any number of channels.
"""

# Triton reads annotations as its own types, and its tuples grow while it compiles.
# mypy: allow-untyped-defs, disable-error-code="assignment, var-annotated"

import torch
import triton
import triton.language as tl
from torch import Tensor

from emotion.kernels import cochlea_constants

LANES = tl.constexpr(32)
DOUBLINGS = tl.constexpr(5)
FRONT_TAPS = tl.constexpr(cochlea_constants.FRONT_TAPS)
MOST_DAMPING = tl.constexpr(cochlea_constants.MOST_DAMPING)


def cochleagram(
    waveforms: Tensor,
    frames: Tensor,
    sections: Tensor,
    stages: Tensor,
    smoothing: Tensor,
    decimation: int,
    delay: int,
    differ: bool,
) -> Tensor:
    batch, samples = waveforms.shape
    channels = sections.shape[1]
    result = waveforms.new_zeros(batch, samples // decimation, channels - cochlea_constants.FRONT_TAPS)
    tensors = [tensor.contiguous() for tensor in (waveforms, frames.to(waveforms.device), sections, stages, smoothing)]
    with torch.cuda.device_of(waveforms):
        kernel[(batch,)](*tensors, result, samples, decimation, delay, **specialisation(channels, differ))
    return result


def specialisation(channels: int, differ: bool) -> dict[str, int]:
    """What the kernel is compiled for."""
    return {"CHANNELS": channels, "ROWS": triton.cdiv(channels, LANES.value), "DIFFER": differ, "num_warps": 1}


@triton.jit(do_not_specialize=["samples", "decimation", "delay"])
def kernel(
    waveforms,
    frames,
    sections,
    stages,
    smoothing,
    result,
    samples,
    decimation,
    delay,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    DIFFER: tl.constexpr,
):
    clip = tl.program_id(0).to(tl.int64)
    time = samples // decimation
    waveform = waveforms + clip * samples
    output = result + clip * time * (CHANNELS - FRONT_TAPS)

    channels, zeros = (), ()
    for row in tl.static_range(ROWS):
        channels += (tl.arange(0, LANES) * ROWS + row,)
        zeros += (tl.zeros([LANES], result.dtype.element_ty),)
    b0, b1, b2, a1, a2 = [
        [tl.load(sections + term * CHANNELS + channel, channel < CHANNELS, 0) for channel in channels]
        for term in (0, 1, 2, 3, 4)
    ]
    constants = [(tl.load(stages + 2 * stage), tl.load(stages + 2 * stage + 1)) for stage in (0, 1, 2, 3)]
    rate = tl.load(smoothing)

    memory1, memory2, once, twice = zeros, zeros, zeros, zeros
    damping0, damping1, damping2, damping3 = zeros, zeros, zeros, zeros
    start, block = 0, 0
    upcoming = tl.load(waveform, samples > 0, 0)
    for frame in range(tl.minimum(tl.load(frames + clip), time).to(tl.int32)):
        end = (frame + 1) * decimation - delay
        for sample in range(start, end):
            outputs, memory1, memory2 = _cascade(upcoming, memory1, memory2, b0, b1, b2, a1, a2)
            # Loading a step ahead lets the rest of this step hide the wait for memory.
            upcoming = tl.load(waveform + sample + 1, sample + 1 < samples, 0)
            muted = tl.where(sample == block, FRONT_TAPS, 0)
            block += tl.where(sample == block, decimation, 0)
            signal = ()
            for row in tl.static_range(ROWS):
                signal += (tl.where(channels[row] < muted, 0, _rectify(outputs[row])),)
            signal, damping0 = _control_gain(signal, damping0, constants[0], CHANNELS)
            signal, damping1 = _control_gain(signal, damping1, constants[1], CHANNELS)
            signal, damping2 = _control_gain(signal, damping2, constants[2], CHANNELS)
            signal, damping3 = _control_gain(signal, damping3, constants[3], CHANNELS)
            if DIFFER:
                signal = _difference(signal)
            once = _smooth(once, signal, rate)
            twice = _smooth(twice, once, rate)
        for row in tl.static_range(ROWS):
            kept = (channels[row] >= FRONT_TAPS) & (channels[row] < CHANNELS)
            tl.store(output + channels[row] - FRONT_TAPS, twice[row], kept)
        output += CHANNELS - FRONT_TAPS
        start = end


@triton.jit
def _cascade(sample, memory1, memory2, b0, b1, b2, a1, a2):
    """One sample through all sections. Each lane solves its own run of v[c] = b0[c]·v[c − 1] + memory1[c] from zero,
    doubling steps carry the runs' last values across the lanes, and each lane then runs again from its true input.
    """
    lane = tl.arange(0, LANES)
    gain, last = b0[0], memory1[0]
    for row in tl.static_range(1, len(b0)):
        gain, last = b0[row] * gain, b0[row] * last + memory1[row]
    for doubling in tl.static_range(DOUBLINGS):
        # The first section has no direct path, so the gain of a run that reaches back to it is zero.
        earlier = tl.maximum(lane - 2**doubling, 0)
        gain, last = gain * tl.gather(gain, earlier, 0), gain * tl.gather(last, earlier, 0) + last

    entering = tl.where(lane == 0, sample, tl.gather(last, tl.maximum(lane - 1, 0), 0))
    outputs, next1, next2 = (), (), ()
    for row in tl.static_range(len(b0)):
        leaving = b0[row] * entering + memory1[row]
        outputs += (leaving,)
        next1 += (memory2[row] + b1[row] * entering - a1[row] * leaving,)
        next2 += (b2[row] * entering - a2[row] * leaving,)
        entering = leaving
    return outputs, next1, next2


@triton.jit
def _control_gain(signal, damping, constants, CHANNELS: tl.constexpr):
    drive, retention = constants
    cap = tl.full([], MOST_DAMPING, drive.dtype)
    before, after = _before(damping), _after(damping, CHANNELS)
    damped, updated = (), ()
    for row in tl.static_range(len(signal)):
        damped += (signal[row] - signal[row] * damping[row],)
        state = drive * damped[row] + retention * (before[row] + damping[row] + after[row])
        updated += (tl.minimum(state, cap, tl.PropagateNan.ALL),)
    return damped, updated


@triton.jit
def _difference(signal):
    before = _before(signal)
    differences = ()
    for row in tl.static_range(len(signal)):
        differences += (_rectify(before[row] - signal[row]),)
    return differences


@triton.jit
def _smooth(state, signal, rate):
    smoothed = ()
    for row in tl.static_range(len(state)):
        smoothed += (state[row] + rate * (signal[row] - state[row]),)
    return smoothed


@triton.jit
def _rectify(row):
    return tl.maximum(row, 0, tl.PropagateNan.ALL)


@triton.jit
def _before(rows):
    """y[c] = rows[max(c − 1, 0)]"""
    lane = tl.arange(0, LANES)
    shifted = (tl.where(lane == 0, rows[0], tl.gather(rows[len(rows) - 1], tl.maximum(lane - 1, 0), 0)),)
    for row in tl.static_range(1, len(rows)):
        shifted += (rows[row - 1],)
    return shifted


@triton.jit
def _after(rows, CHANNELS: tl.constexpr):
    """y[c] = rows[min(c + 1, CHANNELS − 1)]"""
    lane = tl.arange(0, LANES)
    wrapped = (tl.gather(rows[0], tl.minimum(lane + 1, LANES - 1), 0),)
    following = rows + wrapped
    shifted = ()
    for row in tl.static_range(len(rows)):
        if row == (CHANNELS - 1) % len(rows):
            shifted += (tl.where(lane == (CHANNELS - 1) // len(rows), rows[row], following[row + 1]),)
        else:
            shifted += (following[row + 1],)
    return shifted
