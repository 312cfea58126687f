"""What the front ends on a pretrained encoder share: the choice of layers, freezing, and long clips."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from emotion import ragged
from emotion.errors import require
from emotion.frontends.base import FrontEnd
from emotion.frontends.cue_names import numbered
from emotion.frontends.pretrained.checkpoint import Family, require_no_unasked_download
from emotion.kernels.precision import without_autocast
from emotion.registry import Settings

Precision = Literal["float32", "bfloat16"]
TrainableLayers = int | Literal["all"]

#: Whisper has positions for no more, and the memory of attention grows with the square of the length.
LONGEST_SECONDS = 30
#: The clips for which `working_width` is reckoned.
USUAL_SECONDS = 9


class Pretrained(FrontEnd):
    """The outputs of an encoder's chosen layers, side by side."""

    pretrained = True
    family: ClassVar[Family]

    name: str
    revision: str
    #: The numbers of the layers whose outputs are the features, counted from 1. No higher layer is built.
    chosen: list[int]
    #: How many layers, from the bottom, training leaves as they are.
    frozen_layers: int

    @classmethod
    def require_safe_to_build(cls, settings: Settings) -> None:
        require_no_unasked_download(cls.family, settings["name"], settings["revision"])

    def choose_layers(self, count: int, layers: Sequence[int] | None, trainable: TrainableLayers) -> None:
        """Check the settings against an encoder of `count` layers."""
        self.chosen = middle_layers(count) if layers is None else sorted(set(layers))
        require(
            self.chosen and self.chosen[0] >= 1 and self.chosen[-1] <= count,
            f"frontend.layers must list numbers from 1 to {count}, the layers of '{self.name}', not {layers}.",
        )
        depth = self.chosen[-1]
        self.frozen_layers = 0 if trainable == "all" else depth - trainable
        require(
            0 <= self.frozen_layers <= depth,
            f"frontend.trainable_layers must be 'all' or a number from 0 to {depth}, the highest of frontend.layers, "
            f"not {trainable}.",
        )

    def declare_sizes(self, hidden: int, feed_forward: int, attention_maps: int, below: int = 0) -> None:
        """State a layer's widths, and how many [time, time] matrices it holds for a clip. Set `hop` first.

        `below` is what the parts under the first layer keep for each frame until the backward pass.
        """
        width = len(self.chosen) * hidden
        self.streams = ()
        self.declare_scaling(torch.zeros(width), torch.ones(width))
        layer = 6 * hidden + 2 * feed_forward + attention_maps * round(USUAL_SECONDS / self.hop)
        # The chosen outputs before and after they are joined, and the insides of one layer or of each that learns.
        self._working_width = 2 * width + max(1, self.chosen[-1] - self.frozen_layers) * layer + below

    def freeze_all_but(self, trainable: nn.Module) -> None:
        """Turn the other weights into buffers, which move with the module but stay out of its `state_dict`."""
        learning = set(trainable.parameters())
        for weights in learning:
            # A checkpoint's tensors may be mapped from its file.
            weights.data = weights.data.clone()
        for child in self.children():
            for module in child.modules():
                for name, tensor in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
                    if tensor not in learning:
                        delattr(module, name)
                        module.register_buffer(name, tensor.detach(), persistent=False)

    @property
    def working_width(self) -> int:
        return self._working_width

    def cue_name(self, columns: Sequence[int]) -> str:
        layers = sorted({self.chosen[column * len(self.chosen) // self.width] for column in columns})
        return f"layer{'s' * (len(layers) > 1)} {numbered(layers)}"

    def resolved_settings(self) -> Settings:
        return {"name": self.name, "revision": self.revision, "layers": self.chosen}

    def preprocess(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's input and its lengths. It runs in float32."""
        raise NotImplementedError

    def encode(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The features and their lengths. It obeys the caller's autocast only if some layers learn."""
        raise NotImplementedError

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        require(waveforms.shape[1] >= self.shortest, f"'{self.name}' needs at least {self.shortest} samples.")
        if waveforms.shape[1] <= LONGEST_SECONDS * self.sample_rate:
            return self._at_once(waveforms, lengths)
        clips = [self._pieces(waveform[:length]) for waveform, length in zip(waveforms, lengths.tolist(), strict=True)]
        return ragged.pad([torch.cat([self._at_once(*ragged.pad([piece]))[0][0] for piece in clip]) for clip in clips])

    def _at_once(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        with without_autocast(waveforms.device):
            inputs = self.preprocess(waveforms, lengths)
        with nullcontext() if self.learns_by_gradients else without_autocast(waveforms.device):
            return self.encode(*inputs)

    def _pieces(self, waveform: Tensor) -> Sequence[Tensor]:
        """The fewest pieces of about equal length that the encoder can take, cut between its frames."""
        count = math.ceil(len(waveform) / (LONGEST_SECONDS * self.sample_rate))
        step = round(self.hop * self.sample_rate)
        return waveform.split(step * math.ceil(len(waveform) / (count * step)))


def middle_layers(count: int) -> list[int]:
    """The default layers, from a quarter to two thirds of the way up.

    Lower layers are close to the spectrum, and higher ones to the words.
    """
    return list(range(math.ceil(count / 4), math.ceil(2 * count / 3) + 1))
