"""The reservoir as a GRU whose gates are constant: the form for any device, any size and ONNX.

With its reset gate open and its update gate at 1 − a, a GRU computes h ← (1 − a)·h + a·tanh(W_in·x + W·h + b).
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from emotion import ragged
from emotion.kernels.precision import without_autocast, without_tf32
from emotion.kernels.reservoir_weights import VIEWS, Weights

#: The bias at which a gate's sigmoid is 1 in single precision.
OPEN = 30.0
#: This form holds every state of every frame, so a large bank goes through it in parts.
UNITS_AT_ONCE = 8192

#: (sequences [batch, time, reservoirs·width], weights) -> states [batch, time, reservoirs·units]
Recurrence = Callable[[Tensor, Weights], Tensor]


def torch_states(sequences: Tensor, weights: Weights) -> Tensor:
    _, width, units = weights.inputs.shape
    gru = nn.GRU(width, units, batch_first=True, device="meta").to_empty(device=sequences.device).requires_grad_(False)
    gru_inputs, gru_recurrent, gru_biases, second_biases = gru.parameters()
    second_biases.zero_()
    reservoirs = zip(sequences.split(width, 2), weights.starts, *_gates(weights, update_gate=1), strict=True)
    states = []
    with without_autocast(sequences.device), without_tf32("rnn", sequences.device):
        for sequence, start, inputs, recurrent, biases in reservoirs:
            gru_inputs.copy_(inputs)
            gru_recurrent.copy_(recurrent)
            gru_biases.copy_(biases)
            states.append(gru(sequence, start.repeat(1, len(sequence), 1))[0])
    return torch.cat(states, dim=2)


def onnx_states(sequences: Tensor, weights: Weights) -> Tensor:
    """The same as one ONNX node for each reservoir. Tracing `nn.GRU` would fix the number of frames."""
    batch, time, _ = sequences.shape
    _, width, units = weights.inputs.shape
    inputs, recurrent, biases = _gates(weights, update_gate=0)
    biases = torch.cat([biases, torch.zeros_like(biases)], dim=1)
    starts = weights.starts[:, None].expand(-1, batch, -1)
    operands = sequences.transpose(0, 1).split(width, 2), inputs.split(1), recurrent.split(1), biases.split(1)
    states = [
        torch.onnx.ops.symbolic(
            "GRU", (*given, None, start), {"hidden_size": units}, dtype=torch.float32, shape=(time, 1, batch, units)
        )
        for *given, start in zip(*operands, starts.split(1), strict=True)
    ]
    return torch.cat(states, dim=3).squeeze(1).transpose(0, 1)


def encode(
    features: Tensor,
    frames: Tensor,
    weights: Weights,
    washout: int,
    last: bool,
    views: Tensor,
    recur: Recurrence = torch_states,
) -> Tensor:
    at_once = _at_once(weights.biases.shape[1])
    parts = zip(*(tensor.split(at_once) for tensor in weights), strict=True)
    embeddings = []
    for part in map(Weights._make, parts):
        states = _states(features, frames, part, washout, recur)
        if last:
            embeddings.append(_at(states, frames[:, None] - 1).squeeze(1).unflatten(1, part.biases.shape))
        else:
            embeddings.append(_pool(states, frames, part, views))
    return torch.cat(embeddings, dim=1)


def working_width(reservoirs: int, width: int, units: int) -> int:
    """The numbers that `encode` holds at once for each frame.

    Pooling holds six for each unit of a part. The rest allows for the part's inputs and for one GRU's three gates.
    """
    return min(reservoirs, _at_once(units)) * (6 * units + 2 * width) + 3 * units


def _at_once(units: int) -> int:
    return max(1, UNITS_AT_ONCE // units)


def _states(features: Tensor, frames: Tensor, weights: Weights, washout: int, recur: Recurrence) -> Tensor:
    """[batch, time, reservoirs·units], in the order in which each reservoir reads the frames."""
    _, time, width = features.shape
    both_ways = torch.cat([features, ragged.reverse(features, frames)], dim=2)
    columns = torch.where(weights.columns < 0, weights.columns[:, :1], weights.columns)
    sequences = both_ways.index_select(2, (columns + width * weights.backward[:, None].long()).flatten())

    if not washout:
        return recur(sequences, weights)
    warm_up = frames.clamp(max=washout)[:, None]
    steps = torch.arange(time + washout, device=frames.device)
    positions = torch.where(steps < warm_up, steps, steps - warm_up).clamp(max=time - 1)
    return _at(recur(_at(sequences, positions), weights), warm_up + torch.arange(time, device=frames.device))


def _pool(states: Tensor, frames: Tensor, weights: Weights, views: Tensor) -> Tensor:
    """Each unit's mean and deviation under its own view."""
    units = weights.biases.shape[1]
    both_ways = ragged.zero_padding(torch.cat([views, ragged.reverse(views, frames)], dim=2), frames)
    own = torch.arange(units, device=frames.device) % VIEWS + VIEWS * weights.backward[:, None].long()
    shares = (both_ways / both_ways.sum(1, keepdim=True)).index_select(2, own.flatten())
    states = ragged.zero_padding(states, frames)
    # Sums of small differences from a typical state keep their precision over long sequences.
    typical = (shares * states).sum(1)
    differences = states - typical[:, None]
    weighted = shares * differences
    offset = weighted.sum(1)
    deviation = ((weighted * differences).sum(1) - offset.square()).clamp(min=0).sqrt()
    return torch.cat([part.unflatten(1, (-1, units)) for part in (typical + offset, deviation)], dim=2)


def _at(sequences: Tensor, positions: Tensor) -> Tensor:
    """Each item's frames at its own positions [batch, count]."""
    return sequences.gather(1, positions[..., None].expand(-1, -1, sequences.shape[2]))


def _gates(weights: Weights, update_gate: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each GRU's input weights, recurrent weights and biases. The update gate is first in ONNX, second in PyTorch."""
    reservoirs, units = weights.biases.shape
    sources = (torch.arange(units, device=weights.offsets.device)[:, None] + weights.offsets[:, None]) % units
    recurrent = weights.biases.new_zeros(reservoirs, units, units).scatter(2, sources, weights.diagonals.mT)
    gates = [torch.full_like(weights.biases, OPEN), weights.biases]
    update = (1 / weights.leak_rates - 1).clamp(min=math.exp(-OPEN)).log()
    gates.insert(update_gate, update[:, None].expand(-1, units))
    above = (0, 0, 2 * units, 0)
    return nn.functional.pad(weights.inputs.mT, above), nn.functional.pad(recurrent, above), torch.cat(gates, dim=1)
