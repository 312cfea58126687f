"""The LightningModule for `start_from`: MESLiN's usual fit, and then its sum with a starting model."""

from collections.abc import Iterable
from typing import Any

import torch

from emotion.models.meslin.blending import Prior, blend
from emotion.models.meslin.model import MESLiN
from emotion.pipeline.pipeline import Pipeline
from emotion.training.scoring import batches
from emotion.training.self_fitting import MixtureModule


class StartedModule(MixtureModule):
    """Without a prior, it fits a new head on the starting model's encoder."""

    def __init__(self, pipeline: Pipeline | dict[str, Any], prior: Prior | None = None) -> None:
        super().__init__(pipeline)
        self.prior = prior

    def on_train_start(self) -> None:
        """The front end keeps the scaling that the starting model's head was fitted with."""
        self.pipeline.target.learn(self.training_examples.utterance_targets(), self.pipeline.model.recipe)

    def _finish(self, epochs: Iterable[dict[str, float]]) -> None:
        super()._finish([self._blend(self.prior)] if self.prior else epochs)

    def _blend(self, prior: Prior) -> dict[str, float]:
        pipeline, model, originals = self.pipeline, self.pipeline.model, self.training_examples.originals()
        assert isinstance(model, MESLiN)
        scored = []
        for batch in batches(originals, self.device):
            codes, steps = pipeline.after_prefix(batch.sequences, batch.lengths)
            scored.append((prior.scores(codes[:, 0]), model(codes, steps).cpu(), batch.targets.cpu()))
        old, new, truth = map(torch.cat, zip(*scored, strict=True))
        counts = originals.utterance_targets().bincount(minlength=len(pipeline.labels))
        scores = blend(model, prior, old, new, truth, counts)
        pipeline.temperature.fill_(unit := pipeline.target.unit(scores, truth))
        return {"loss": pipeline.target.figures((scores / unit).numpy(), truth.numpy()).loss}
