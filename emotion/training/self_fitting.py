"""The LightningModules for models with a fitting procedure of their own, which take no gradient steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from emotion.errors import require
from emotion.kernels.precision import without_autocast
from emotion.models.base import EmbeddingModel, Examples, SelfFittingModel
from emotion.pipeline.pipeline import Pipeline
from emotion.training.examples import StoredExamples
from emotion.training.module import PipelineModule
from emotion.training.samplers import Batch
from emotion.training.scoring import batches

#: The training embeddings on which the spread of a model's scores is measured.
SPREAD_SAMPLE = 128


class SelfFittingModule(PipelineModule):
    """A model that reads the training examples as it needs them, such as an SVM. The fit is one step."""

    def __init__(self, pipeline: Pipeline | dict[str, Any]) -> None:
        super().__init__(pipeline)
        require(
            not self.pipeline.learns_by_gradients, "This pipeline learns by gradients. Give it to a GradientModule."
        )
        self.automatic_optimization = False

    def configure_optimizers(self) -> None:
        return None

    def setup(self, stage: str) -> None:
        super().setup(stage)
        require(
            self.trainer.world_size == 1, "This model is fitted on one device. `emotion train` shares out the folds."
        )

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        model = self.pipeline.model
        assert isinstance(model, SelfFittingModel)
        examples: Examples = self.training_examples
        if not self.pipeline.frontend.frozen:
            sequences = _Encoded(self.pipeline, examples.sequences)
            examples = replace(examples, sequences=sequences, lengths=torch.tensor([*map(len, sequences)]))
        self._finish(model.fit(examples))

    def _finish(self, epochs: Iterable[dict[str, float]]) -> None:
        """Run and log the model's own epochs, such as the rounds of EM, and end the fit."""
        self.history = [{f"train/{name}": value for name, value in metrics.items()} for metrics in epochs] or [{}]
        for epoch, metrics in enumerate(self.history[:-1]):
            for logger in self.loggers:
                logger.log_metrics(metrics, epoch)
        self.log_dict(self.history[-1], on_step=False, on_epoch=True, batch_size=1)
        # Checkpoints are written only once a step has been counted.
        optimizer: Any = self.optimizers()
        optimizer.step()
        self.trainer.should_stop = True


class MixtureModule(SelfFittingModule):
    """Fits MESLiN: each step collects a batch of embeddings, and the epoch's last step solves the mixtures."""

    def on_train_epoch_start(self) -> None:
        self._embeddings = Embeddings(self.pipeline, self.training_examples)

    @torch.no_grad()
    def training_step(self, batch: Batch, batch_idx: int) -> None:
        self._embeddings.add(batch)
        if batch_idx + 1 == self.trainer.num_training_batches:
            self._finish(self._embeddings.solve())
            del self._embeddings


class Embeddings:
    """Collects the embedding of every training sequence.

    With fewer embeddings than dimensions, they take less memory than their covariance would.
    """

    def __init__(self, pipeline: Pipeline, examples: StoredExamples) -> None:
        self.pipeline, self.examples = pipeline, examples
        self._embeddings: Tensor | None = None
        self._seen = torch.zeros(len(examples.rows), dtype=torch.bool)

    def add(self, batch: Batch) -> None:
        embeddings = self.pipeline.after_prefix(batch.sequences, batch.lengths)[0][:, 0].float()
        if self._embeddings is None:
            self._embeddings = embeddings.new_empty(len(self._seen), embeddings.shape[1])
        self._embeddings[batch.indices] = embeddings
        self._seen[batch.indices.cpu()] = True

    def solve(self) -> list[dict[str, float]]:
        """Fit the model and its initial temperature, and return the metrics of its epochs."""
        model, embeddings, examples = self.pipeline.model, self._embeddings, self.examples
        assert isinstance(model, EmbeddingModel)
        assert embeddings is not None
        if not self._seen.all():
            embeddings, examples = embeddings[self._seen], examples.select(self._seen.numpy())
        originals = torch.from_numpy(examples.rows["copy"] == 0).nonzero()[:, 0]
        some = originals[torch.randperm(len(originals), generator=torch.Generator().manual_seed(0))[:SPREAD_SAMPLE]]
        sample = embeddings[some, None]
        target, truth, shares = self.pipeline.target, examples.targets, examples.shares
        design = target.design(truth) if shares is None else shares
        with without_autocast(embeddings.device):
            history = list(
                model.fit_embeddings(embeddings, replace(examples, targets=target.standardised(truth), design=design))
            )
        scores = model(sample, torch.ones_like(some))
        self.pipeline.temperature.fill_(temperature := target.initial_temperature(scores, truth))
        losses, _ = target.losses(scores[:, None] / temperature, truth[some].to(scores.device), None, model.recipe)
        history[-1] |= {"loss": losses.mean().item()}
        return history


@torch.no_grad()
def solve_head(pipeline: Pipeline, examples: StoredExamples, device: torch.device) -> None:
    """Solve the head in closed form on the front end as it is, where an `EmbeddingModel`'s front end is fine-tuned."""
    if isinstance(pipeline.model, EmbeddingModel) and pipeline.learns_by_gradients:
        was_training, embeddings = pipeline.training, Embeddings(pipeline.to(device).eval(), examples)
        for batch in batches(examples, device):
            embeddings.add(batch)
        embeddings.solve()
        pipeline.train(was_training)


@dataclass
class _Encoded(Sequence[Tensor]):
    """Sequences that pass the stages after the frozen prefix when they are read."""

    pipeline: Pipeline
    sequences: Sequence[Tensor]

    def __len__(self) -> int:
        return len(self.sequences)

    @torch.no_grad()
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Encoded(self.pipeline, self.sequences[index])
        sequence = self.sequences[index].to(self.pipeline.temperature.device)
        encoded, steps = self.pipeline.after_prefix(sequence[None], sequence.new_tensor([len(sequence)]).long())
        return encoded[0, : steps[0]].cpu()
