"""The `Pipeline`: every stage from waveforms to probabilities or ratings."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from emotion.data.batching import similar_lengths
from emotion.frontends import FRONT_ENDS
from emotion.models import MODELS, Model
from emotion.models.base import Network, SelfFittingModel, Task
from emotion.pipeline.familiarity import Familiarity, sampled
from emotion.pipeline.level import TrimAndLevel
from emotion.ragged import pad, zero_padding
from emotion.targets import TARGETS

#: What a sequence that is not audio counts as. Its length says nothing about how much it holds.
SEQUENCE_SECONDS = 60.0
DEGRADED_COPIES = 2


class Parts(NamedTuple):
    """A padded batch of parts of some clips. Without voiced parts, each clip is its own one part."""

    sequences: Tensor
    lengths: Tensor
    #: For each part: its clip, that clip's seconds once trimmed, and whether it was taken whole for want of voicing.
    owners: Tensor
    seconds: Tensor
    unvoiced: Tensor


class PipelineOutput(NamedTuple):
    """All that a pipeline computes for a batch of clips."""

    #: For each clip: its calibrated logits or ratings, whether it is familiar, and its seconds once trimmed.
    outputs: Tensor
    familiar: Tensor
    seconds: Tensor
    #: For each clip: the model's scores over the temperature.
    scores: Tensor
    #: For each part: its embedding, its clip, and its length in samples.
    embeddings: Tensor
    owners: Tensor
    lengths: Tensor

    def mean_embeddings(self, by_time: bool = True) -> Tensor:
        """[clips, size]: the mean over each clip's parts, which count by their length or else alike."""
        clips, weights = len(self.outputs), (self.lengths if by_time else torch.ones_like(self.lengths)).float()
        shares = weights / weights.new_zeros(clips).index_add(0, self.owners, weights)[self.owners]
        return shares.new_zeros(clips, self.embeddings.shape[1]).index_add(
            0, self.owners, shares[:, None] * self.embeddings
        )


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
        target: str = "classes",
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
            "target": target,
        }
        #: The names of the classes, or of the ratings.
        self.labels = list(labels)
        self.target = TARGETS.factory(target)(labels)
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

    @property
    def learns_by_gradients(self) -> bool:
        return self.frontend.learns_by_gradients or not isinstance(self.model, SelfFittingModel)

    def untrained_model(self) -> Model:
        frontend, seed = self.frontend, self.settings["seed"]
        classes = len(self.labels)
        task = Task(
            frontend.width,
            frontend.streams,
            frontend.hop,
            classes,
            seed,
            frontend.voicing,
            frontend.pretrained,
            self.target.regression,
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = MODELS.build(self.settings["model"], task=task)
        return (model if isinstance(model, Model) else Network(model)).eval()

    def frozen_stages(self) -> list[nn.Module]:
        """The longest run of the stages after trimming that training leaves as they are."""
        return [self.frontend, self.model.encoder] if self.frontend.frozen else []

    def copy_to_train(self) -> "Pipeline":
        """A copy that shares only the frozen stages."""
        return deepcopy(self, {id(stage): stage for stage in self.frozen_stages()})

    def idle_settings(self) -> list[str]:
        """The keys of the config that have no effect on this pipeline."""
        preparation = [] if self.takes_audio else ["prepare.level", "prepare.voiced_parts"]
        tuning = [] if self.frontend.learns_by_gradients else ["frontend_learning_rate"]
        return [*preparation, *tuning, *(f"model.{name}" for name in self.model.idle_settings)]

    def usual_copies(self) -> tuple[Sequence[float], int]:
        """The speeds of the plain copies that training makes by default, and the number of degraded ones."""
        return self.model.recipe.speeds if self.takes_audio else (), DEGRADED_COPIES if self.level else 0

    def trim(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if not self.level:
            return waveforms, lengths
        waveforms, lengths = self.level(waveforms, lengths)
        # Only on the CPU is the longest length known without waiting for the device.
        if waveforms.is_cpu and not torch.compiler.is_exporting():
            waveforms = waveforms[:, : max(int(lengths.max()), self.frontend.shortest)]
        return waveforms, lengths.clamp(min=self.frontend.shortest)

    def parts(self, trimmed: Tensor, lengths: Tensor) -> list[Parts]:
        """Trimmed clips as batches of parts, none of which is larger than the batch of the clips."""
        seconds = self._seconds(lengths)
        if not self.voiced_parts:
            owners = torch.arange(trimmed.shape[0], device=trimmed.device)
            return [Parts(trimmed, lengths, owners, seconds, owners < 0)]
        found = [
            [(start, end) for start, end in spans if end - start >= self.frontend.shortest]
            for spans in self.voiced_parts.find(trimmed, lengths)
        ]
        cuts = [
            (owner, trimmed[owner, start:end])
            for owner, (spans, length) in enumerate(zip(found, lengths.tolist(), strict=True))
            for start, end in spans or [(0, length)]
        ]
        unvoiced, batches = torch.tensor([not spans for spans in found], device=trimmed.device), []
        for batch in similar_lengths([len(samples) for _, samples in cuts], trimmed.numel()):
            owners = torch.tensor([cuts[index][0] for index in batch], device=trimmed.device)
            batches.append(Parts(*pad([cuts[index][1] for index in batch]), owners, seconds[owners], unvoiced[owners]))
        return batches

    def encode(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Trimmed waveforms through the front end, its scaling and the model's encoder."""
        features, frames = self.frontend(waveforms, lengths)
        return self.model.encoder(zero_padding(self.frontend.scale(features), frames), frames)

    def prefix(self, parts: Parts) -> Parts:
        """The parts after the frozen stages, as [batch, time, width]. This is what training caches."""
        if not self.frontend.frozen:
            return parts._replace(sequences=torch.atleast_3d(parts.sequences))
        encoded, steps = self.encode(parts.sequences, parts.lengths)
        return parts._replace(sequences=encoded, lengths=steps)

    def after_prefix(self, sequences: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The rest of `encode`, for the output of `prefix`."""
        if self.frontend.frozen:
            return sequences, lengths
        return self.encode(sequences[..., 0] if self.takes_audio else sequences, lengths)

    def scores_and_distances(self, encoded: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Each sequence's scores, and its distance from the training audio."""
        return self._run_head(encoded, steps)[:2]

    def over_parts(self, scores: Tensor, distances: Tensor, owners: Tensor, clips: int) -> tuple[Tensor, Tensor]:
        """Each clip's scores and distance, from those of its parts."""
        means = distances.new_zeros(clips).scatter_reduce(0, owners, distances, "mean", include_self=False)
        return self.target.over_parts(scores, owners, clips), means

    def infer(self, waveforms: Tensor, lengths: Tensor) -> PipelineOutput:
        trimmed, lengths = self.trim(waveforms, lengths)
        assessed = [
            (*self._run_head(*self.encode(parts.sequences, parts.lengths)), parts.owners, parts.lengths)
            for parts in self.parts(trimmed, lengths)
        ]
        scores, distances, embeddings, owners, part_lengths = map(torch.cat, zip(*assessed, strict=True))
        if self.voiced_parts:
            scores, distances = self.over_parts(scores, distances, owners, len(waveforms))
        scores, seconds = scores / self.temperature, self._seconds(lengths)
        uncertainty, familiar = self.familiarity(distances, seconds)
        return PipelineOutput(
            self.target.outputs(scores, uncertainty), familiar, seconds, scores, embeddings, owners, part_lengths
        )

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """[batch, samples] -> probabilities [batch, classes], or ratings."""
        return self.target.answers(self.infer(waveforms, lengths).outputs)

    def _run_head(self, encoded: Tensor, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        embeddings = self.model.embed_sequences(encoded, steps)
        return self.model(encoded, steps).float(), self.familiarity.distances(sampled(embeddings)), embeddings

    def _seconds(self, lengths: Tensor) -> Tensor:
        return lengths / self.frontend.sample_rate if self.takes_audio else 0 * lengths + SEQUENCE_SECONDS
