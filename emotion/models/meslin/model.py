"""The maximum echo-state-likelihood network: reservoirs encode an utterance, and a mixture for each class scores it."""

from collections.abc import Iterator, Sequence
from typing import Literal

import torch
from torch import Tensor

from emotion.errors import require, require_range
from emotion.frontends.base import Streams
from emotion.models.base import MODELS, EmbeddingModel, Encoder, Examples, LinearForm, Priors, Task
from emotion.models.meslin.ascent import ascend
from emotion.models.meslin.corpus_effects import equal_weights, remove_confounding
from emotion.models.meslin.mixture import DiagonalMixture, Mixture, SharedMixture
from emotion.models.meslin.reservoir import Pooling, ReservoirBank
from emotion.models.meslin.ridge import Ridge
from emotion.models.meslin.standardising import EMPHASIS
from emotion.ragged import mean_and_deviation, mean_over_time

MIXTURES = {"shared": SharedMixture, "diagonal": DiagonalMixture}
SHRINKAGE, PRETRAINED_SHRINKAGE = 0.5, 0.85
RESERVOIR_SETTINGS = (
    *("connectivity", "spectral_radius", "leak_rates", "bidirectional", "input_scale", "bias_scale"),
    *("washout", "random_start", "reservoir_per_class"),
)
ASCENT_SETTINGS = ("objective", "mixing_rate", "mean_rate", "deviation_rate")


class Moments(Encoder):
    """The encoder without a reservoir: each feature's mean over time and, with `deviations`, its standard deviation."""

    def __init__(self, width: int, deviations: bool = True) -> None:
        super().__init__()
        self.width, self.size = width, (1 + deviations) * width
        self._pool = mean_and_deviation if deviations else mean_over_time

    def sources(self) -> tuple[Streams, Tensor]:
        """Each column alone, and for each number of the embedding, the column that it is made from."""
        return tuple((column,) for column in range(self.width)), torch.arange(self.size) % self.width

    def forward(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self._pool(features, frames)[:, None], torch.ones_like(frames)

    def extra_repr(self) -> str:
        return f"size={self.size}"


@MODELS.register("meslin")
class MESLiN(EmbeddingModel):
    """Scores by Bayes' rule, log p(embedding | class) + log P(class). `conf/model/meslin.yaml` has the settings."""

    exportable = True
    encoder_settings = ("units", "pooling", *RESERVOIR_SETTINGS)
    encoder: Moments | ReservoirBank
    log_priors: Tensor

    def __init__(
        self,
        task: Task,
        *,
        units: int = 64,
        connectivity: float = 0.1,
        spectral_radius: float = 1.3,
        leak_rates: Sequence[float] = (1.0, 0.08),
        bidirectional: bool = True,
        input_scale: float = 1.2,
        bias_scale: float = 1.0,
        pooling: Pooling = "views",
        washout: int = 0,
        random_start: bool = False,
        reservoir_per_class: bool = False,
        kernels: int = 1,
        covariance: Literal["shared", "diagonal"] = "shared",
        shrinkage: float | None = None,
        copy_emphasis: float = EMPHASIS,
        priors: Priors = "equal",
        training: Literal["em", "ascent"] = "em",
        epochs: int = 20,
        objective: Literal["log_likelihood", "likelihood"] = "log_likelihood",
        mixing_rate: float = 1e-2,
        mean_rate: float = 1e-3,
        deviation_rate: float = 1e-4,
    ) -> None:
        super().__init__()
        require_range("model.units", units, 0)
        require_range("model.copy_emphasis", copy_emphasis, 0, 100)
        require_range("model.epochs", epochs, 1)
        require_range("model.mixing_rate", mixing_rate, 0)
        require_range("model.mean_rate", mean_rate, 0)
        require_range("model.deviation_rate", deviation_rate, 0)
        require(
            covariance == "diagonal" or (training == "em" and not reservoir_per_class),
            "model.training=ascent and model.reservoir_per_class=true need model.covariance=diagonal.",
        )
        self.seed = task.seed
        self.priors = priors
        self.by_ascent = training == "ascent"
        self.epochs = epochs
        self.on_logarithm = objective == "log_likelihood"
        self.rates = (mixing_rate, mean_rate, deviation_rate)

        has_reservoirs = units > 0 and not task.pretrained
        unused = [] if has_reservoirs else [*RESERVOIR_SETTINGS]
        if task.pretrained:
            unused.append("units")
        if not has_reservoirs and pooling in ("views", "last"):
            unused.append("pooling")
        self.idle_settings = (*unused, *(["shrinkage", "copy_emphasis"] if self.by_ascent else ASCENT_SETTINGS))
        self.copies = task.classes if has_reservoirs and reservoir_per_class else 1
        if has_reservoirs:
            self.encoder = ReservoirBank(
                task.streams,
                units=units,
                connectivity=connectivity,
                spectral_radius=spectral_radius,
                leak_rates=leak_rates,
                bidirectional=bidirectional,
                input_scale=input_scale,
                bias_scale=bias_scale,
                pooling=pooling,
                voicing=task.voicing,
                washout=washout,
                random_start=random_start,
                copies=self.copies,
                seed=task.seed,
            )
        else:
            self.encoder = Moments(task.width, deviations=pooling != "mean")
        self.mixture: Mixture | Ridge
        if task.regression:
            plain = (kernels, covariance) == (1, "shared")
            require(
                plain, "For ratings, MESLiN is a ridge regression: it needs model.kernels=1 model.covariance=shared."
            )
            self.mixture = Ridge(self.encoder.size, task.classes, shrinkage)
            self.idle_settings = (*self.idle_settings, "priors", "epochs")
        else:
            if shrinkage is None:
                shrinkage = PRETRAINED_SHRINKAGE if task.pretrained else SHRINKAGE
            self.mixture = MIXTURES[covariance](self.encoder.size // self.copies, task.classes, kernels, shrinkage)
        self.mixture.emphasis = copy_emphasis
        self.register_buffer("log_priors", torch.zeros(task.classes))

    def forward(self, embeddings: Tensor, steps: Tensor) -> Tensor:
        return self.mixture(embeddings[:, 0] if self.copies == 1 else self._by_class(embeddings)) + self.log_priors

    def linear_form(self) -> LinearForm | None:
        head = self.mixture
        if isinstance(head, Ridge):
            intercept = head.biases + self.log_priors
        elif isinstance(head, SharedMixture) and head.log_weights.shape[1] == 1:
            intercept = head.biases + head.log_weights[:, 0] + self.log_priors
        else:
            return None
        return LinearForm(head.directions / head.spread, head.centre, intercept, *self.encoder.sources())

    def fit_embeddings(self, embeddings: Tensor, examples: Examples) -> Iterator[dict[str, float]]:
        targets, weights, shares = examples.targets.cpu(), examples.weights, examples.shares
        groups = None if weights is None else examples.owners
        if examples.corpora is not None and examples.design is not None:
            weights = equal_weights(examples.corpora, weights)
            remove_confounding(embeddings, examples.design, examples.corpora, weights)
        if isinstance(self.mixture, Ridge):
            self.mixture.fit(embeddings, targets, weights, groups)
            return iter([{}])

        if self.priors == "observed":
            counts = targets.bincount(minlength=len(self.log_priors)) if shares is None else shares.sum(0)
            self.log_priors.copy_((counts.clamp(min=1) / len(targets)).log())
        if self.copies > 1:
            embeddings, shares = self._by_class(embeddings)[torch.arange(len(targets)), targets], None
        if not self.by_ascent:
            return self.mixture.fit(
                embeddings, targets, weights, groups, shares=shares, overwrite=True, epochs=self.epochs, seed=self.seed
            )
        assert isinstance(self.mixture, DiagonalMixture)
        return ascend(
            self.mixture,
            embeddings.cpu(),
            targets,
            rates=self.rates,
            on_logarithm=self.on_logarithm,
            epochs=self.epochs,
            seed=self.seed,
        )

    def _by_class(self, embeddings: Tensor) -> Tensor:
        """[batch, classes, size]: the embedding from each class's own reservoirs."""
        return embeddings.flatten(1).unflatten(1, (self.copies, -1))
