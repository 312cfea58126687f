"""A bank of reservoirs over a ragged batch, as one PyTorch operator with a body for each device."""

import torch
from torch import Tensor

from emotion.kernels import reservoir_cpu, reservoir_gru
from emotion.kernels.reservoir_weights import Weights

#: A Triton program holds a whole state in one block of threads.
MOST_TRITON_UNITS = 1024


def encode(features: Tensor, frames: Tensor, weights: Weights, washout: int = 0, last: bool = False) -> Tensor:
    """Run h ← (1 − a)·h + a·tanh(W_in·x + W·h + b) over each item's frames, for each reservoir.

    [batch, time, width] -> [batch, reservoirs, 2·units]: each unit's mean over time, then each unit's deviation. With
    `last`, [batch, reservoirs, units]: the final state. A reservoir first reads `washout` frames, and then the whole
    item from the state that they left. The arithmetic is in single precision, and has no gradient.
    """
    features, frames = features.detach().float(), frames.to(features.device, torch.int64)
    if torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export():
        return reservoir_gru.encode(features, frames, weights, washout, last, reservoir_gru.onnx_states)
    return torch.ops.emotion.reservoir(features, frames, weights, washout, last)


def _on_cpu(features: Tensor, frames: Tensor, weights: list[Tensor], washout: int, last: bool) -> Tensor:
    return reservoir_cpu.encode(features, frames, Weights(*weights), washout, last)


def _on_cuda(features: Tensor, frames: Tensor, weights: list[Tensor], washout: int, last: bool) -> Tensor:
    if Weights(*weights).biases.shape[1] > MOST_TRITON_UNITS:
        return _anywhere(features, frames, weights, washout, last)
    from emotion.kernels import reservoir_triton  # Importing Triton is slow.

    return reservoir_triton.encode(features, frames, Weights(*weights), washout, last)


def _anywhere(features: Tensor, frames: Tensor, weights: list[Tensor], washout: int, last: bool) -> Tensor:
    return reservoir_gru.encode(features, frames, Weights(*weights), washout, last)


def _shape_only(features: Tensor, frames: Tensor, weights: list[Tensor], washout: int, last: bool) -> Tensor:
    reservoirs, units = Weights(*weights).biases.shape
    return features.new_empty(features.shape[0], reservoirs, units if last else 2 * units)


_library = torch.library.Library("emotion", "FRAGMENT")
_library.define("reservoir(Tensor features, Tensor frames, Tensor[] weights, int washout, bool last) -> Tensor")
_library.impl("reservoir", _on_cpu, "CPU")
_library.impl("reservoir", _on_cuda, "CUDA")
_library.impl("reservoir", _anywhere, "CompositeExplicitAutograd")
_library.impl("reservoir", _shape_only, "Meta")
