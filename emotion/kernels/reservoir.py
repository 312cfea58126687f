"""A bank of reservoirs over a ragged batch, as one PyTorch operator with an implementation for each device."""

from collections.abc import Callable

import torch
from torch import Tensor

from emotion.kernels import reservoir_cpu, reservoir_gru
from emotion.kernels.reservoir_weights import VIEWS, Weights
from emotion.kernels.triton_support import triton_works

#: A Triton program holds a whole state in one block of threads.
MOST_TRITON_UNITS = 1024


def encode(
    features: Tensor,
    frames: Tensor,
    weights: Weights,
    washout: int = 0,
    last: bool = False,
    views: Tensor | None = None,
) -> Tensor:
    """Run h ← (1 − a)·h + a·tanh(W_in·x + W·h + b) over each item's frames, for each reservoir.

    [batch, time, width] -> [batch, reservoirs, 2·units]: each unit's mean over time, then each unit's deviation. Both
    weight the frames by the unit's view, if `views` [batch, time, VIEWS] is given. With `last`, the result is the final
    state, [batch, reservoirs, units]. A reservoir first reads `washout` frames, and then the whole item from the state
    that they left. The arithmetic is in single precision, and has no gradient.
    """
    features, frames = features.detach().float(), frames.to(features.device, torch.int64)
    shape = (*features.shape[:2], VIEWS)
    views = features.new_ones(shape) if views is None else views.detach().float().expand(shape)
    if torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export():
        return reservoir_gru.encode(features, frames, weights, washout, last, views, reservoir_gru.onnx_states)
    return torch.ops.emotion.reservoir(features, frames, weights, washout, last, views)


def working_width(reservoirs: int, width: int, units: int) -> int:
    """The numbers that `encode` holds at once for each frame on a GPU. Triton holds only the views."""
    return VIEWS + (reservoir_gru.working_width(reservoirs, width, units) if units > MOST_TRITON_UNITS else 0)


def _on_cuda(features: Tensor, frames: Tensor, weights: Weights, washout: int, last: bool, views: Tensor) -> Tensor:
    if weights.biases.shape[1] > MOST_TRITON_UNITS:
        return reservoir_gru.encode(features, frames, weights, washout, last, views)
    if not triton_works(features.device):
        on_cpu = Weights._make(tensor.cpu() for tensor in weights)
        return reservoir_cpu.encode(features.cpu(), frames.cpu(), on_cpu, washout, last, views.cpu()).to(
            features.device
        )
    from emotion.kernels import reservoir_triton  # Importing Triton is slow.

    return reservoir_triton.encode(features, frames, weights, washout, last, views)


def _shape_only(features: Tensor, frames: Tensor, weights: Weights, washout: int, last: bool, views: Tensor) -> Tensor:
    reservoirs, units = weights.biases.shape
    return features.new_empty(features.shape[0], reservoirs, units if last else 2 * units)


def _register(body: Callable[..., Tensor], dispatch_key: str) -> None:
    """Register an implementation. The dispatcher would hand it the weights as a plain list."""
    _library.impl(
        "reservoir",
        lambda features, frames, weights, *rest: body(features, frames, Weights(*weights), *rest),
        dispatch_key,
    )


_library = torch.library.Library("emotion", "FRAGMENT")
_library.define(
    "reservoir(Tensor features, Tensor frames, Tensor[] weights, int washout, bool last, Tensor views) -> Tensor"
)
_register(reservoir_cpu.encode, "CPU")
_register(_on_cuda, "CUDA")
_register(reservoir_gru.encode, "CompositeExplicitAutograd")
_register(_shape_only, "Meta")
