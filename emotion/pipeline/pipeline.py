"""The whole way from waveforms to probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from emotion.frontends import FRONT_ENDS
from emotion.models import MODELS, Model
from emotion.models.base import Task
from emotion.pipeline.familiarity import Familiarity, sampled
from emotion.pipeline.level import TrimAndLevel
from emotion.ragged import pad, zero_padding

#: What a sequence that is not audio counts as. Its length says nothing about how much it holds.
SEQUENCE_SECONDS = 60.0


class Parts(NamedTuple):
    """A padded batch of the parts of some utterances. Without voiced parts, each utterance is its own one part."""

    sequences: Tensor
    lengths: Tensor
    #: The utterance of each part.
    owners: Tensor
    #: The length of each utterance, once trimmed.
    seconds: Tensor
    #: The utterances that were taken whole because no voiced part was found.
    unvoiced: tuple[int, ...] = ()


class Pipeline(nn.Module):
    """Trim and level, voiced parts, front end, scaling, model and calibration, built from plain settings."""

    temperature: Tensor

    def __init__(
        self,
        *,
        labels: Sequence[str],
        frontend: Mapping[str, Any],
        model: Mapping[str, Any],
        level: bool = True,
        voiced_parts: bool | Mapping[str, Any] = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        #: The arguments that build this pipeline again, with no default left implicit.
        self.settings: dict[str, Any] = {
            "labels": list(labels),
            "frontend": FRONT_ENDS.complete(frontend),
            "model": MODELS.complete(model, "task"),
            "level": level,
            "voiced_parts": voiced_parts,
            "seed": seed,
        }
        self.labels = list(labels)
        self.frontend = FRONT_ENDS.build(frontend)
        self.settings["frontend"] |= self.frontend.resolved_settings()
        self.level = TrimAndLevel(self.frontend.sample_rate) if level and self.takes_audio else None
        self.voiced_parts = None
        if voiced_parts and self.takes_audio:
            from emotion.pipeline.voiced import VoicedParts

            chosen = {} if voiced_parts is True else voiced_parts
            self.voiced_parts = VoicedParts(**{**chosen, "sample_rate": self.frontend.sample_rate})
            self.settings["voiced_parts"] = asdict(self.voiced_parts)
        self.model = self.untrained_model()
        self.familiarity = Familiarity()
        self.register_buffer("temperature", torch.tensor(1.0))

    @property
    def takes_audio(self) -> bool:
        return self.frontend.takes_audio

    def untrained_model(self) -> Model:
        frontend, seed = self.frontend, self.settings["seed"]
        classes = len(self.labels)
        task = Task(
            frontend.width, frontend.streams, frontend.hop, classes, seed, frontend.voicing, frontend.pretrained
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return MODELS.build(self.settings["model"], task=task).eval()

    def trim(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if not self.level:
            return waveforms, lengths
        waveforms, lengths = self.level(waveforms, lengths)
        # Only on the CPU is the longest length known without waiting for the device.
        if waveforms.is_cpu and not torch.compiler.is_exporting():
            waveforms = waveforms[:, : max(int(lengths.max()), self.frontend.shortest)]
        return waveforms, lengths.clamp(min=self.frontend.shortest)

    def features(self, waveforms: Tensor, lengths: Tensor) -> Parts:
        """The scaled feature frames of each part."""
        return self.features_of_trimmed(*self.trim(waveforms, lengths))

    def features_of_trimmed(self, trimmed: Tensor, lengths: Tensor) -> Parts:
        parts = self._parts(trimmed, lengths)
        features, frames = self.frontend(parts.sequences, parts.lengths)
        return parts._replace(sequences=zero_padding(self.frontend.scale(features), frames), lengths=frames)

    def encode(self, features: Parts) -> Parts:
        """The last step that never learns, whose output can therefore be cached."""
        encoded, steps = self.model.encoder(features.sequences, features.lengths)
        return features._replace(sequences=encoded, lengths=steps)

    def judge(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each clip's calibrated logits, whether it is familiar, and its seconds once trimmed."""
        parts = self.encode(self.features(waveforms, lengths))
        scores, distances = assess(self.model, self.familiarity, parts.sequences, parts.lengths)
        if self.voiced_parts:
            scores, distances = over_parts(scores, distances, parts.owners, len(waveforms))
        logits, familiar = self.familiarity(scores / self.temperature, distances, parts.seconds)
        return logits, familiar, parts.seconds

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """[batch, samples] -> probabilities [batch, classes]."""
        return self.judge(waveforms, lengths)[0].softmax(1)

    def _parts(self, waveforms: Tensor, lengths: Tensor) -> Parts:
        seconds = lengths / self.frontend.sample_rate if self.takes_audio else 0 * lengths + SEQUENCE_SECONDS
        if not self.voiced_parts:
            return Parts(waveforms, lengths, torch.arange(waveforms.shape[0], device=waveforms.device), seconds)
        found = [
            [(start, end) for start, end in spans if end - start >= self.frontend.shortest]
            for spans in self.voiced_parts.find(waveforms, lengths)
        ]
        cuts = [
            (owner, start, end)
            for owner, (spans, length) in enumerate(zip(found, lengths.tolist(), strict=True))
            for start, end in spans or [(0, length)]
        ]
        return Parts(
            *pad([waveforms[owner, start:end] for owner, start, end in cuts]),
            owners=torch.tensor([owner for owner, _, _ in cuts], device=waveforms.device),
            seconds=seconds,
            unvoiced=tuple(owner for owner, spans in enumerate(found) if not spans),
        )


def assess(model: Model, familiarity: Familiarity, encoded: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """Each sequence's scores, and its distance from the training audio."""
    return model(encoded, steps).float(), familiarity.distances(sampled(model.summarise(encoded, steps)))


def over_parts(scores: Tensor, distances: Tensor, owners: Tensor, utterances: int) -> tuple[Tensor, Tensor]:
    """Each utterance's scores and distance, from those of its parts."""
    means = distances.new_zeros(utterances).scatter_reduce(0, owners, distances, "mean", include_self=False)
    return mean_answer(scores, owners, utterances), means


def mean_answer(scores: Tensor, owners: Tensor, utterances: int) -> Tensor:
    """Each utterance's log Σ_parts softmax(scores): the mean of its parts' answers, up to a constant."""
    answers = scores.log_softmax(1)
    rows = owners[:, None].expand_as(answers)
    peaks = answers.new_zeros(utterances, answers.shape[1]).scatter_reduce(0, rows, answers, "amax", include_self=False)
    return peaks + torch.zeros_like(peaks).index_add(0, owners, (answers - peaks[owners]).exp()).log()
