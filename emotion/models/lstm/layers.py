"""The layers of the LSTM. Sequences stay padded, since packing them leaves cuDNN's and oneDNN's fast paths."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from emotion.kernels.precision import without_autocast
from emotion.ragged import zero_padding

#: The outputs and the cell contents of one layer.
State = tuple[Tensor, Tensor]


def average_frames(features: Tensor, frames: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean of every `count` frames, and of what is left at each item's end."""
    if count == 1:
        return zero_padding(features, frames), frames
    groups, lengths = _grouped(zero_padding(features, frames), frames, count)
    sizes = (frames[:, None] - count * torch.arange(groups.shape[1], device=frames.device)).clamp(1, count)
    return groups.sum(2) / sizes[..., None], lengths


def stack_frames(features: Tensor, frames: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Every `count` frames side by side, as one step. The padding, which must be zero, fills an item's last step."""
    if count == 1:
        return features, frames
    groups, steps = _grouped(features, frames, count)
    return groups.flatten(2), steps


def _grouped(features: Tensor, frames: Tensor, count: int) -> tuple[Tensor, Tensor]:
    batch, time, width = features.shape
    groups = (time + count - 1) // count
    filled = nn.functional.pad(features, (0, 0, 0, groups * count - time))
    return filled.reshape(batch, groups, count, width), (frames + count - 1) // count


class Standardise(nn.BatchNorm1d):
    """Batch normalisation that also takes a single item, for which it uses the running statistics."""

    def forward(self, pooled: Tensor) -> Tensor:
        by_batch = self.training and len(pooled) > 1
        return nn.functional.batch_norm(pooled, self.running_mean, self.running_var, training=by_batch)


class StandardCells(nn.Module):
    """`nn.LSTM`, with forget gates that start open."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, units, batch_first=True)
        nn.init.ones_(self.lstm.get_parameter("bias_ih_l0")[units : 2 * units])

    def forward(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        return _recur(self.lstm, inputs, state)


class PaperCells(nn.Module):
    """The cochlear paper's cell, with s(x) = 4σ(x) − 2 and each net input a = W·x + U·h + b:

        c ← σ(gain·a_forget)·c + σ(gain·a_input)·s(a_cell)        h = σ(gain·a_output)·s(c)

    Since s(x) = 2·tanh(x/2), `nn.LSTM` computes c/2 and h/2 once its gates' rows are multiplied by the gain, its cell
    rows by ½ and U by 2. The parameters stay the paper's, and so do their gradients.
    """

    row_scales: Tensor

    def __init__(self, inputs: int, units: int, gate_gain: float, bias_step: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, units, batch_first=True)
        # PyTorch orders the rows: input gate, forget gate, cell, output gate.
        scales = torch.tensor([gate_gain, gate_gain, 0.5, gate_gain])
        self.register_buffer("row_scales", scales.repeat_interleave(units), persistent=False)
        ladder = bias_step * torch.arange(1, units + 1)
        with torch.no_grad():
            self.lstm.get_parameter("bias_ih_l0").copy_(torch.cat([ladder, -ladder, 0 * ladder, ladder]))
        # The paper has one bias where PyTorch has two.
        self.lstm.get_parameter("bias_hh_l0").requires_grad_(False).zero_()

    def forward(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        weights: dict[str, Tensor] = dict(self.lstm.named_parameters())
        weights["weight_ih_l0"] = weights["weight_ih_l0"] * self.row_scales[:, None]
        weights["weight_hh_l0"] = weights["weight_hh_l0"] * (2 * self.row_scales[:, None])
        weights["bias_ih_l0"] = weights["bias_ih_l0"] * self.row_scales
        halves, state = _recur(lambda *given: functional_call(self.lstm, weights, given), inputs, state)
        return 2 * halves, state


def _recur(lstm: Callable[..., tuple[Tensor, State]], inputs: Tensor, state: State | None) -> tuple[Tensor, State]:
    """Run an LSTM, in float32 under bfloat16 autocast. cuDNN would take float16, with no loss scaling to protect it."""
    kind = inputs.device.type
    autocasts = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    if autocasts and torch.get_autocast_dtype(kind) == torch.bfloat16:
        with without_autocast(inputs.device):
            return lstm(inputs.float(), state)
    return lstm(inputs, state)
