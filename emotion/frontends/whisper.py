"""The middle layers of a Whisper encoder."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torchaudio
from torch import Tensor

from emotion import ragged
from emotion.errors import InputError
from emotion.frontends.base import FRONT_ENDS
from emotion.frontends.pretrained.base import Precision, Pretrained, TrainableLayers
from emotion.frontends.pretrained.checkpoint import CONFIG, SAFETENSORS, Checkpoint, Family
from emotion.frontends.pretrained.whisper_encoder import WhisperEncoder
from emotion.frontends.spectra import power_spectrum

SAMPLE_RATE = 16000
#: Samples in a log-mel frame, between two of them, and between two of the encoder's frames.
WINDOW, MEL_STEP, STEP = 400, 160, 320


@FRONT_ENDS.register("whisper")
class Whisper(Pretrained):
    """Every 20 ms, the outputs of the chosen layers side by side. `conf/frontend/whisper.yaml` has the settings."""

    family = Family(official=("openai/whisper-",), weights=SAFETENSORS)
    exportable = True
    window: Tensor
    mel_weights: Tensor

    def __init__(
        self,
        name: str = "openai/whisper-small",
        revision: str | None = None,
        layers: Sequence[int] | None = None,
        precision: Precision = "float32",
        trainable_layers: TrainableLayers = 0,
    ) -> None:
        super().__init__()
        checkpoint = Checkpoint(self.family, name, revision)
        self.name = checkpoint.name
        count, heads = _layers_and_heads(checkpoint.config(), name)
        self.choose_layers(count, layers, trainable_layers)
        weights = _of_encoder(checkpoint.weights())
        self.revision = checkpoint.pin(f"{count} {heads}", weights)

        frozen, depth = self.frozen_layers, self.chosen[-1]
        dtypes = [getattr(torch, precision)] * frozen + [torch.float32] * (depth - frozen)
        try:
            self.encoder = WhisperEncoder(weights, heads, dtypes)
        except KeyError as error:
            raise InputError(f"The weights of '{name}' lack the Whisper encoder's {error}.") from None
        self.freeze_all_but(self.encoder if trainable_layers == "all" else self.encoder.layers[frozen:])

        self.sample_rate, self.hop, self.shortest = SAMPLE_RATE, STEP / SAMPLE_RATE, WINDOW
        mel_weights = torchaudio.functional.melscale_fbanks(
            WINDOW // 2 + 1, 0, SAMPLE_RATE / 2, self.encoder.bands, SAMPLE_RATE, norm="slaney", mel_scale="slaney"
        )
        self.register_buffer("window", torch.hann_window(WINDOW), persistent=False)
        self.register_buffer("mel_weights", mel_weights, persistent=False)
        self.declare_sizes(self.encoder.width, len(weights["layers.0.fc1.weight"]), heads)

    def preprocess(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self.log_mel(waveforms, lengths), lengths // MEL_STEP

    def encode(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs = enumerate(self.encoder(inputs, lengths), start=1)
        return torch.cat([output for number, output in outputs if number in self.chosen], dim=2), (lengths + 1) // 2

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


def _layers_and_heads(config: Mapping[str, Any], name: str) -> tuple[int, int]:
    try:
        if config["model_type"] == "whisper":
            return int(config["encoder_layers"]), int(config["encoder_attention_heads"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The {CONFIG} of '{name}' does not describe a Whisper model ({error!r}).") from error
    raise InputError(f"'{name}' is a {config['model_type']} model, not a Whisper model. Try frontend=huggingface.")


def _of_encoder(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The encoder's tensors, by their names within it."""
    named = {key.removeprefix("model."): tensor for key, tensor in weights.items()}
    return {key.removeprefix("encoder."): tensor for key, tensor in named.items() if key.startswith("encoder.")}
