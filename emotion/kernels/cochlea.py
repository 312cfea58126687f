"""Lyon's passive ear as one operator, `torch.ops.emotion.cochleagram`, which stores nothing but its output.

    waveforms   [batch, samples], float32 or float64, like the other real arguments
    frames      [batch], how many frames of each item to compute, from 0 up; the rest are zero
    sections    [5, channels], the rows b0, b1, b2, a1, a2 of the cascade; b0[0] must be 0
    stages      [4, 2], each gain stage's drive and retention; all zero for no gain control
    smoothing   [], the rate of the two low-pass filters
    ->          [batch, samples // decimation, channels − 2]

For each sample, over all channels c at once:

    v[c] = the output of section c, whose input is v[c − 1], or the sample for c = 0
    u    = max(v, 0), and u[0] = u[1] = 0 at the first of every `decimation` samples
    four times, each with its own state S, whose edges are repeated:
        u ← u·(1 − S)
        S ← min(0.9, drive·u + retention·(S[c − 1] + S[c] + S[c + 1]))
    u    ← max(u[c − 1] − u[c], 0), if `differ`
    e    ← e + smoothing·(u − e), and w ← w + smoothing·(e − w)

Frame m is w[2:] after sample (m + 1)·decimation − 1 − delay. The operator has no gradient.
"""

from typing import Any

import torch
from torch import Tensor

from emotion.kernels.cochlea_constants import FRONT_TAPS
from emotion.kernels.triton_support import triton_works


def _through_cpu(waveforms: Tensor, *others: Any) -> Tensor:
    from emotion.kernels import cochlea_cpu

    others = tuple(other.cpu() if isinstance(other, Tensor) else other for other in others)
    return cochlea_cpu.cochleagram(waveforms.cpu(), *others).to(waveforms.device)


def _on_cuda(waveforms: Tensor, *others: Any) -> Tensor:
    if not triton_works(waveforms.device):
        return _through_cpu(waveforms, *others)
    from emotion.kernels import cochlea_triton  # Importing Triton is slow.

    return cochlea_triton.cochleagram(waveforms, *others)


def _shape_only(
    waveforms: Tensor, frames: Tensor, sections: Tensor, stages: Tensor, smoothing: Tensor, decimation: int, *_: Any
) -> Tensor:
    return waveforms.new_empty(waveforms.shape[0], waveforms.shape[1] // decimation, sections.shape[1] - FRONT_TAPS)


_library = torch.library.Library("emotion", "FRAGMENT")
_library.define(
    "cochleagram(Tensor waveforms, Tensor frames, Tensor sections, Tensor stages, Tensor smoothing,"
    " int decimation, int delay, bool differ) -> Tensor"
)
_library.impl("cochleagram", _through_cpu, "CompositeExplicitAutograd")
_library.impl("cochleagram", _on_cuda, "CUDA")
_library.impl("cochleagram", _shape_only, "Meta")

cochleagram = torch.ops.emotion.cochleagram.default
