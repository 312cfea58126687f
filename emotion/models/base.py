"""What every model offers, and what it learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

from emotion.frontends.base import Streams
from emotion.models.recipe import Recipe
from emotion.ragged import mean_and_deviation
from emotion.registry import Registry

#: About the score of a class that had no example, and the log weight of a kernel that holds no point.
ABSENT = -1e12

Priors = Literal["equal", "observed"]


@dataclass(frozen=True)
class Task:
    """What a model is built for. Its factory receives this as `task`, beside its own settings."""

    width: int
    streams: Streams
    hop: float
    classes: int
    seed: int
    voicing: int | None = None
    pretrained: bool = False
    #: Whether its `classes` outputs are ratings.
    regression: bool = False


@dataclass(frozen=True)
class Examples:
    """Encoded sequences with their classes: one for each part of each utterance and of its augmented copies."""

    #: Each is [time, width] on the CPU, and is read from disk when it is asked for.
    sequences: Sequence[Tensor]
    lengths: Tensor
    #: [sequences] class numbers or, for regression, [sequences, ratings].
    targets: Tensor
    #: The utterance that each sequence comes from, numbered from 0.
    owners: Tensor
    #: Where there are copies, how much each sequence should count for a model that can weight them.
    weights: Tensor | None = field(default=None, kw_only=True)
    #: Where raters disagree, [sequences, classes]: the shares of their votes.
    shares: Tensor | None = field(default=None, kw_only=True)
    #: Where there are several corpora: the number of each sequence's, and its row of `Target.design`.
    corpora: Tensor | None = field(default=None, kw_only=True)
    design: Tensor | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class LinearForm:
    """A model's scores as intercept + weights·(embedding − centre)."""

    #: [classes, size]
    weights: Tensor
    centre: Tensor
    intercept: Tensor
    #: Groups of feature columns, and for each number of the embedding, the group that it is made from.
    sources: Streams
    owners: Tensor


class Encoder(nn.Module):
    """The half of a model that never learns, so that its output can be cached. This one passes its input through.

    `forward(features [batch, time, width], frames) -> (encoded [batch, steps, size], steps)`. The cache tells encoders
    apart by their `repr` and their `state_dict`, so the two must hold all that changes the output.
    """

    #: The numbers that it holds at once for each frame on a GPU, beside the features. They bound a batch.
    working_width: int = 0

    def forward(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        return features, frames


class Model(nn.Module):
    """A classifier of sequences: `forward(encoded, steps) -> [batch, classes]`, log posteriors up to a constant.

    All that it learns lies in its `state_dict`, which loads into a model newly built from the same settings.
    """

    #: Whether it has an ONNX form.
    exportable = False
    #: How it is trained, if by gradients.
    recipe = Recipe()
    #: The names of the settings that its other settings leave without effect, and of those that shape its encoder.
    idle_settings: Sequence[str] = ()
    encoder_settings: Sequence[str] = ()

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()

    def embed_sequences(self, encoded: Tensor, steps: Tensor) -> Tensor:
        """[batch, size]: each sequence's embedding, by which audio is compared with the training audio."""
        return mean_and_deviation(encoded, steps)

    def linear_form(self) -> LinearForm | None:
        """The model's linear form, if its scores are linear in the embedding. `emotion predict --explain` needs it."""
        return None

    def step_scores(
        self, encoded: Tensor, steps: Tensor, earlier: Sequence[Any] = ()
    ) -> tuple[Tensor, Tensor, list[Any]]:
        """What gradient training gives a target: scores [batch, time, classes], each item's time, and a state.

        By default an item has one step. A recurrent model may score every step, and go on from an `earlier` state.
        """
        return self(encoded, steps)[:, None], torch.ones_like(steps), []


class Network(Model):
    """Any `nn.Module` with `forward(features [batch, time, width], frames [batch]) -> scores [batch, classes]`."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.recipe = getattr(network, "recipe", self.recipe)
        self.exportable = getattr(network, "exportable", False)

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        return self.network(features, frames)


class SelfFittingModel(Model):
    """A model with a fitting procedure of its own, such as EM, which needs no validation data."""

    def fit(self, examples: Examples) -> Iterator[dict[str, float]]:
        """Learn from scratch on the model's device, yielding metrics to log after each of one or more epochs."""
        raise NotImplementedError


class EmbeddingModel(SelfFittingModel):
    """A self-fitting model whose encoder gives one vector, the embedding, for a sequence. Gradients pass through it."""

    def fit_embeddings(self, embeddings: Tensor, examples: Examples) -> Iterator[dict[str, float]]:
        """Fit to the examples' float32 embeddings [sequences, size], which it may overwrite."""
        raise NotImplementedError

    def fit(self, examples: Examples) -> Iterator[dict[str, float]]:
        return self.fit_embeddings(torch.cat(list(examples.sequences)).float(), examples)

    def embed_sequences(self, embeddings: Tensor, steps: Tensor) -> Tensor:
        return embeddings[:, 0]


MODELS: Registry[nn.Module] = Registry("model", "emotion.models")
