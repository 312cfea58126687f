"""The first layers of Whisper's encoder (Radford et al., 2022), for a ragged batch of at most 30 s an item."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, gelu, layer_norm, linear, scaled_dot_product_attention

from emotion.kernels.precision import without_tf32
from emotion.ragged import valid


class Weights(nn.Module):
    """A weight and its bias, if it has one, from a checkpoint."""

    def __init__(self, weights: Mapping[str, Tensor], name: str, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        bias = weights.get(f"{name}.bias")
        self.weight = nn.Parameter(weights[f"{name}.weight"].to(dtype))
        self.bias = None if bias is None else nn.Parameter(bias.to(dtype))


class Linear(Weights):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs.to(self.weight.dtype), self.weight, self.bias)


class Norm(Weights):
    def forward(self, inputs: Tensor) -> Tensor:
        return layer_norm(inputs, self.weight.shape, self.weight, self.bias)


class Convolution(Weights):
    def forward(self, inputs: Tensor, lengths: Tensor, stride: int) -> Tensor:
        """Convolve [batch, channels, time]. Each item is followed by zeros, as it would be alone."""
        inputs = inputs * valid(lengths, inputs.shape[2])[:, None]
        with without_tf32("conv", inputs.device):
            return gelu(conv1d(inputs, self.weight, self.bias, stride, padding=1))


class Layer(nn.Module):
    """x ← x + attention(norm(x)), then x ← x + W₂·gelu(W₁·norm(x)). Only the products with weights use `dtype`."""

    def __init__(self, weights: Mapping[str, Tensor], name: str, heads: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = Norm(weights, f"{name}.self_attn_layer_norm")
        self.projections = nn.ModuleList(Linear(weights, f"{name}.self_attn.{part}_proj", dtype) for part in "qkv")
        self.merge = Linear(weights, f"{name}.self_attn.out_proj", dtype)
        self.final_norm = Norm(weights, f"{name}.final_layer_norm")
        self.expand = Linear(weights, f"{name}.fc1", dtype)
        self.contract = Linear(weights, f"{name}.fc2", dtype)

    def forward(self, states: Tensor, packing: "Packing") -> Tensor:
        normed = self.attention_norm(states)
        queries, keys, values = (
            packing.unpack(project(normed)).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for project in self.projections
        )
        attended = scaled_dot_product_attention(queries, keys, values, packing.inside[:, None, None])
        states = states + self.merge(packing.pack(attended.transpose(1, 2).flatten(2)))
        return states + self.contract(gelu(self.expand(self.final_norm(states))))


class Packing:
    """Between [batch, time, width] and [frames, width] without padding, on which the costly products then run."""

    def __init__(self, frames: Tensor, time: int) -> None:
        self.inside = valid(frames, time)
        self.rows = self.inside.flatten().nonzero()[:, 0]

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.rows)

    def unpack(self, packed: Tensor) -> Tensor:
        padded = packed.new_zeros(self.inside.numel(), packed.shape[1]).index_copy_(0, self.rows, packed)
        return padded.unflatten(0, self.inside.shape)


class WhisperEncoder(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], heads: int, dtypes: Sequence[torch.dtype]) -> None:
        """Build one layer for each of `dtypes`."""
        super().__init__()
        self.first = Convolution(weights, "conv1")
        self.second = Convolution(weights, "conv2")
        self.positions = nn.Buffer(weights["embed_positions.weight"].float())
        self.layers = nn.ModuleList(
            Layer(weights, f"layers.{index}", heads, dtype) for index, dtype in enumerate(dtypes)
        )
        self.width, self.bands, _ = self.first.weight.shape

    def forward(self, log_mel: Tensor, lengths: Tensor) -> Iterator[Tensor]:
        """[batch, bands, time] -> each layer's output [batch, ⌈time/2⌉, width], with zeros after an item's end."""
        embedded = self.second(self.first(log_mel, lengths, stride=1), lengths, stride=2).mT
        time = embedded.shape[1]
        packing = Packing((lengths + 1) // 2, time)
        states = packing.pack(embedded + self.positions[:time])
        for layer in self.layers:
            states = layer(states, packing)
            yield packing.unpack(states)
