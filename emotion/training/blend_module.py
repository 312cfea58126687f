"""The LightningModule for `start_from`: MESLiN's usual fit, and then its sum with a starting model."""

from collections.abc import Iterable
from typing import Any

import torch

from emotion.models.meslin.blending import Prior, blend
from emotion.models.meslin.model import MESLiN
from emotion.pipeline.pipeline import Pipeline
from emotion.training.scoring import batches
from emotion.training.self_fitting import MixtureModule


class BlendModule(MixtureModule):
    """Fits a new head on the starting model's encoder and, given a prior, adds the starting model's scores to it."""

    def __init__(self, pipeline: Pipeline | dict[str, Any], prior: Prior | None = None) -> None:
        super().__init__(pipeline)
        self.prior = prior

    def on_train_start(self) -> None:
        """Prepare the target only. The front end keeps the scaling that the starting model's head was fitted with."""
        self.pipeline.target.learn(self.training_examples.utterance_targets(), self.pipeline.model.recipe)

    def _finish(self, epochs: Iterable[dict[str, float]]) -> None:
        super()._finish([self._blend(self.prior)] if self.prior else epochs)

    def _blend(self, prior: Prior) -> dict[str, float]:
        pipeline, model, originals = self.pipeline, self.pipeline.model, self.training_examples.originals()
        assert isinstance(model, MESLiN)
        scored = []
        for batch in batches(originals, self.device):
            embeddings, steps = pipeline.after_prefix(batch.sequences, batch.lengths)
            scored.append((prior.scores(embeddings[:, 0]), model(embeddings, steps).cpu(), batch.targets.cpu()))
        old, new, truth = map(torch.cat, zip(*scored, strict=True))
        counts = originals.utterance_targets().bincount(minlength=len(pipeline.labels))
        scores = blend(model, prior, old, new, truth, counts)
        pipeline.temperature.fill_(temperature := pipeline.target.initial_temperature(scores, truth))
        return {"loss": pipeline.target.metrics((scores / temperature).numpy(), truth.numpy()).loss}
