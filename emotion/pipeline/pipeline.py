"""The whole way from waveforms to probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from emotion.frontends import FRONT_ENDS
from emotion.frontends.precomputed import Precomputed
from emotion.models import MODELS, Model
from emotion.models.base import Task
from emotion.pipeline.level import TrimAndLevel
from emotion.ragged import pad, zero_padding


class Parts(NamedTuple):
    """A padded batch of the parts of some utterances. Without voiced parts, each utterance is its own one part."""

    sequences: Tensor
    lengths: Tensor
    #: The utterance of each part.
    owners: Tensor
    #: The utterances that were taken whole because no voiced part was found.
    unvoiced: tuple[int, ...] = ()


class Pipeline(nn.Module):
    """Trim and level, voiced parts, front end, scaling, model and temperature, built from plain settings."""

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
        self.register_buffer("temperature", torch.tensor(1.0))

    @property
    def takes_audio(self) -> bool:
        return not isinstance(self.frontend, Precomputed)

    def untrained_model(self) -> Model:
        frontend, seed = self.frontend, self.settings["seed"]
        task = Task(frontend.width, frontend.streams, frontend.hop, len(self.labels), seed, frontend.voicing)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return MODELS.build(self.settings["model"], task=task).eval()

    def features(self, waveforms: Tensor, lengths: Tensor) -> Parts:
        """The scaled feature frames of each part."""
        parts = self._prepare(waveforms, lengths)
        features, frames = self.frontend(parts.sequences, parts.lengths)
        return parts._replace(sequences=zero_padding(self.frontend.scale(features), frames), lengths=frames)

    def encode(self, features: Parts) -> Parts:
        """The last step that never learns, whose output can therefore be cached."""
        encoded, steps = self.model.encoder(features.sequences, features.lengths)
        return features._replace(sequences=encoded, lengths=steps)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """[batch, samples] -> probabilities [batch, classes]."""
        parts = self.encode(self.features(waveforms, lengths))
        scores = self.model(parts.sequences, parts.lengths)
        if self.voiced_parts:
            scores = mean_answer(scores, parts.owners, len(waveforms))
        return (scores / self.temperature).softmax(1)

    def _prepare(self, waveforms: Tensor, lengths: Tensor) -> Parts:
        if self.level:
            waveforms, lengths = self.level(waveforms, lengths)
            # Only on the CPU is the longest length known without waiting for the device.
            if waveforms.is_cpu and not torch.compiler.is_exporting():
                waveforms = waveforms[:, : max(int(lengths.max()), self.frontend.shortest)]
            lengths = lengths.clamp(min=self.frontend.shortest)
        if not self.voiced_parts:
            return Parts(waveforms, lengths, torch.arange(waveforms.shape[0], device=waveforms.device))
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
            unvoiced=tuple(owner for owner, spans in enumerate(found) if not spans),
        )


def mean_answer(scores: Tensor, owners: Tensor, utterances: int) -> Tensor:
    """Each utterance's log Σ_parts softmax(scores): the mean of its parts' answers, up to a constant."""
    answers = scores.log_softmax(1)
    rows = owners[:, None].expand_as(answers)
    peaks = answers.new_zeros(utterances, answers.shape[1]).scatter_reduce(0, rows, answers, "amax", include_self=False)
    return peaks + torch.zeros_like(peaks).index_add(0, owners, (answers - peaks[owners]).exp()).log()
