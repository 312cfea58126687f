"""Runs a transformers speech encoder on a ragged batch, so that each clip comes out as it would alone."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from emotion import ragged
from emotion.kernels.precision import without_tf32


class _Call(NamedTuple):
    """What the hooks share with one call of `forward`. Several threads may run the same encoder."""

    inside: Tensor
    outputs: list[Tensor]


_call: ContextVar[_Call] = ContextVar("call")


class TransformersEncoder(nn.Module):
    """The parts of a model from its input to its last layer. It is always in evaluation mode, so it has no dropout."""

    def __init__(self, model: Any, chosen: Sequence[int]) -> None:
        super().__init__()
        self.convolutions = getattr(model, "feature_extractor", None)
        self.projection, self.transformer = model.feature_projection, model.encoder
        self.in_bfloat16 = False
        for number in chosen:
            self.layers[number - 1].register_forward_hook(_keep_output)
        if batch_norm := getattr(getattr(self.transformer, "pos_conv_embed", None), "batch_norm", None):
            batch_norm.register_forward_hook(_zero_padding)
        # WavLM gives torch's attention a Boolean mask beside a float one.
        warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask and attn_mask")
        self.eval()

    @property
    def layers(self) -> nn.ModuleList:
        return self.transformer.layers

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def use_bfloat16(self, frozen_layers: int) -> None:
        """Run the layers under autocast. Frozen weights are cast once, here."""
        self.in_bfloat16 = True
        for module in self.layers[:frozen_layers].modules():
            if isinstance(module, nn.Linear | nn.Conv1d):
                module.bfloat16()

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Samples or filter banks -> the chosen layers' outputs side by side, and their lengths."""
        with without_tf32("conv", inputs.device):
            if self.convolutions is not None:
                # One clip at a time: group normalisation would count the padding, and the first output is very large.
                clips = zip(inputs, lengths.tolist(), strict=True)
                inputs, lengths = ragged.pad([self.convolutions(clip[None, :length])[0].T for clip, length in clips])
            states = _states(self.projection(inputs)).float()
            call = _Call(ragged.valid(lengths, states.shape[1]), [])
            token = _call.set(call)
            try:
                with torch.autocast(states.device.type, torch.bfloat16) if self.in_bfloat16 else nullcontext():
                    self.transformer(states, attention_mask=call.inside)
            finally:
                _call.reset(token)
        return torch.cat(call.outputs, dim=2).float().masked_fill_(~call.inside[..., None], 0), lengths


def _states(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    """The hidden states in a module's output. Some of transformers' modules return a tuple."""
    return output[0] if isinstance(output, tuple) else output


def _keep_output(layer: nn.Module, inputs: Any, output: Any) -> None:
    _call.get().outputs.append(_states(output))


def _zero_padding(batch_norm: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    """A hook that zeroes the padding again, for HuBERTs that normalise before the positional convolution."""
    return output * _call.get().inside[:, None]
