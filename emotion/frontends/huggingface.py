"""The middle layers of a wav2vec2, HuBERT, WavLM or w2v-BERT encoder, run by `transformers`."""

import json
import math
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec

from torch import Tensor
from torch.nn.functional import pad

from emotion import ragged
from emotion.errors import require
from emotion.frontends.base import FRONT_ENDS
from emotion.frontends.pretrained.base import Precision, Pretrained, TrainableLayers
from emotion.frontends.pretrained.checkpoint import PYTORCH, SAFETENSORS, Checkpoint, Family
from emotion.frontends.pretrained.preprocessing import FilterBanks, Waveform
from emotion.frontends.pretrained.transformers_encoder import TransformersEncoder


@FRONT_ENDS.register("huggingface")
class HuggingFace(Pretrained):
    """The outputs of the chosen layers side by side. `conf/frontend/huggingface.yaml` has the settings."""

    family = Family(
        official=("facebook/wav2vec2-", "facebook/hubert-", "facebook/w2v-bert-", "microsoft/wavlm-"),
        weights=SAFETENSORS + PYTORCH,
        preprocessing=("preprocessor_config.json", "processor_config.json"),
    )
    extractor: FilterBanks | Waveform

    def __init__(
        self,
        name: str = "facebook/w2v-bert-2.0",
        revision: str | None = None,
        layers: Sequence[int] | None = None,
        precision: Precision = "float32",
        trainable_layers: TrainableLayers = 0,
    ) -> None:
        super().__init__()
        require(
            find_spec("transformers"),
            "frontend=huggingface needs an extra. In the clone, run: pip install -e '.[huggingface]'",
        )
        from emotion.frontends.pretrained.transformers_model import build_model, read_config, read_extractor

        checkpoint = Checkpoint(self.family, name, revision)
        self.name, settings = checkpoint.name, checkpoint.config()
        config = read_config(settings, name)
        self.choose_layers(config.num_hidden_layers, layers, trainable_layers)
        preprocessing, weights = checkpoint.preprocessing(), checkpoint.weights()
        self.revision = checkpoint.pin(json.dumps([settings, preprocessing], sort_keys=True), weights)

        config.num_hidden_layers = self.chosen[-1]
        self.encoder = TransformersEncoder(build_model(config, weights, name), self.chosen)
        if precision == "bfloat16":
            self.encoder.use_bfloat16(self.frozen_layers)
        self.freeze_all_but(self.encoder if trainable_layers == "all" else self.encoder.layers[self.frozen_layers :])

        extractor = read_extractor(config, preprocessing, name)
        if self.encoder.convolutions is None:
            self.extractor = FilterBanks(extractor)
            step, self.shortest = self.extractor.step, self.extractor.shortest
        else:
            self.extractor = Waveform(extractor)
            step, self.shortest = (
                math.prod(config.conv_stride),
                _receptive_field(config.conv_kernel, config.conv_stride),
            )
        self.sample_rate, self.hop = extractor.sampling_rate, step / extractor.sampling_rate
        # WavLM and w2v-BERT hold a positional bias and its sum with the mask beside each head's scores.
        maps = 1 if config.model_type in ("wav2vec2", "hubert") else 4
        # Frozen convolutions hold one clip at a time, however large the batch.
        tuned = trainable_layers == "all" and self.encoder.convolutions is not None
        below = 3 * _outputs_per_frame(config.conv_dim, config.conv_stride) if tuned else 0
        self.declare_sizes(config.hidden_size, config.intermediate_size, maps * config.num_attention_heads, below)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """A clip that is too short for one frame is followed by silence."""
        sound = waveforms.where(ragged.valid(lengths, waveforms.shape[1]), 0.0)
        return super().forward(
            pad(sound, (0, max(0, self.shortest - sound.shape[1]))), lengths.clamp(min=self.shortest)
        )

    def preprocess(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self.extractor(waveforms, lengths)

    def encode(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self.encoder(inputs, lengths)

    def extra_repr(self) -> str:
        """The cache's key includes it."""
        return f"transformers {version('transformers')}"


def _outputs_per_frame(channels: Sequence[int], strides: Sequence[int]) -> int:
    """The numbers that a stack of convolutions gives in all, for each output of the last."""
    return sum(width * math.prod(strides[index + 1 :]) for index, width in enumerate(channels))


def _receptive_field(kernels: Sequence[int], strides: Sequence[int]) -> int:
    """1 + Σᵢ (kᵢ − 1)·s₁⋯sᵢ₋₁: the samples that one output of a stack of convolutions depends on."""
    return 1 + sum((kernel - 1) * math.prod(strides[:index]) for index, kernel in enumerate(kernels))
