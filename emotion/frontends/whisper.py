"""The middle layers of a Whisper encoder."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Literal

import torch
import torchaudio
from torch import Tensor

from emotion import ragged
from emotion.errors import InputError, require
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.spectra import power_spectrum
from emotion.frontends.whisper_checkpoint import open_checkpoint
from emotion.frontends.whisper_encoder import Weights, WhisperEncoder
from emotion.kernels.precision import without_autocast
from emotion.registry import Settings

SAMPLE_RATE = 16000
#: Samples in a log-mel frame, between two of them, and between two of the encoder's frames.
WINDOW, MEL_STEP, STEP = 400, 160, 320
#: The encoder has positions for 30 s.
LONGEST = 30 * SAMPLE_RATE


@FRONT_ENDS.register("whisper")
class Whisper(FrontEnd):
    """Every 20 ms, the outputs of the chosen layers side by side. `conf/frontend/whisper.yaml` has the settings."""

    pretrained = True
    window: Tensor
    mel_weights: Tensor

    def __init__(
        self,
        name: str = "openai/whisper-small",
        revision: str | None = None,
        layers: Sequence[int] | None = None,
        precision: Literal["float32", "bfloat16"] = "float32",
        trainable_layers: int | Literal["all"] = 0,
    ) -> None:
        super().__init__()
        checkpoint = open_checkpoint(name, revision)
        self.chosen = middle_layers(checkpoint.layers) if layers is None else sorted(set(layers))
        require(
            self.chosen and self.chosen[0] >= 1 and self.chosen[-1] <= checkpoint.layers,
            f"frontend.layers must list numbers from 1 to {checkpoint.layers}, the layers of '{name}', not {layers}.",
        )
        self.name, self.revision = checkpoint.name, checkpoint.revision
        depth = self.chosen[-1]
        frozen = 0 if trainable_layers == "all" else depth - trainable_layers
        require(
            0 <= frozen <= depth,
            f"frontend.trainable_layers must be 'all' or a number from 0 to {depth}, the highest of frontend.layers, "
            f"not {trainable_layers}.",
        )
        dtypes = [getattr(torch, precision)] * frozen + [torch.float32] * (depth - frozen)
        try:
            self.encoder = WhisperEncoder(checkpoint.weights, checkpoint.heads, dtypes)
        except KeyError as error:
            raise InputError(f"The weights of '{name}' lack the Whisper encoder's {error}.") from None
        for part in (self.encoder if trainable_layers == "all" else self.encoder.layers[frozen:]).modules():
            if isinstance(part, Weights) and part is not self.encoder.positions:
                part.unfreeze()

        self.sample_rate, self.hop, self.shortest, self.streams = SAMPLE_RATE, STEP / SAMPLE_RATE, WINDOW, ()
        mel_weights = torchaudio.functional.melscale_fbanks(
            WINDOW // 2 + 1, 0, SAMPLE_RATE / 2, self.encoder.bands, SAMPLE_RATE, norm="slaney", mel_scale="slaney"
        )
        self.register_buffer("window", torch.hann_window(WINDOW), persistent=False)
        self.register_buffer("mel_weights", mel_weights, persistent=False)
        width = len(self.chosen) * self.encoder.width
        self.declare_scaling(torch.zeros(width), torch.ones(width))

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        require(waveforms.shape[1] >= self.shortest, f"Whisper needs at least {self.shortest} samples.")
        if waveforms.shape[1] <= LONGEST:
            return self._encode(waveforms, lengths), (lengths // MEL_STEP + 1) // 2
        clips = [_pieces(waveform[:length]) for waveform, length in zip(waveforms, lengths.tolist(), strict=True)]
        return ragged.pad([torch.cat([self._encode(*ragged.pad([piece]))[0] for piece in clip]) for clip in clips])

    def resolved_settings(self) -> Settings:
        return {"name": self.name, "revision": self.revision, "layers": self.chosen}

    def log_mel(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """[batch, bands, time]: (log₁₀ power + 4)/4, with the power held within 80 dB of each item's own highest."""
        sound = torch.where(ragged.valid(lengths, waveforms.shape[1]), waveforms, 0.0)
        half = WINDOW // 2
        centred = torch.cat([sound[:, 1 : half + 1].flip(1), sound, torch.zeros_like(sound[:, :half])], dim=1)
        frames = centred.unfold(1, WINDOW, MEL_STEP)[:, :-1]
        power = ragged.zero_padding(
            power_spectrum(frames * self.window, WINDOW) @ self.mel_weights, lengths // MEL_STEP
        )
        levels = power.clamp(min=1e-10).log10()
        return (levels.maximum(levels.amax((1, 2), keepdim=True) - 8).mT + 4) / 4

    def _encode(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        with without_autocast(waveforms.device):
            log_mel = self.log_mel(waveforms, lengths)
        with nullcontext() if self.learns_by_gradients else without_autocast(waveforms.device):
            outputs = enumerate(self.encoder(log_mel, lengths // MEL_STEP), start=1)
            return torch.cat([output for number, output in outputs if number in self.chosen], dim=2)


def middle_layers(count: int) -> list[int]:
    """From a quarter to two thirds of the way up. Lower layers are close to the spectrum, and higher to the words."""
    return list(range(math.ceil(count / 4), math.ceil(2 * count / 3) + 1))


def _pieces(waveform: Tensor) -> Sequence[Tensor]:
    """The fewest pieces of about equal length that the encoder can take, cut between its frames."""
    count = math.ceil(len(waveform) / LONGEST)
    return waveform.split(STEP * math.ceil(len(waveform) / (count * STEP)))
