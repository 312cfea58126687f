"""Divides the scores of a linear model among the cues that its front end names."""

import torch
from torch import Tensor

from emotion.errors import InputError
from emotion.models.base import ABSENT
from emotion.pipeline.pipeline import Pipeline, PipelineOutput
from emotion.targets import Ratings

#: Averaging the probabilities of voiced parts is not linear. What it changes is listed beside the cues.
POOLING = "(pooling of the voiced parts)"


class Cues:
    """The cues' contributions to a linear model's scores.

    score = intercept + Σ_cues W_cue·(x_cue − centre_cue), where x_cue is the part of the embedding that a cue drives.

    Only differences between logits matter, so each term of a class model has a mean of 0 over the classes.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        if (form := pipeline.model.linear_form()) is None:
            raise InputError(
                f"This {pipeline.settings['model']['kind']} model cannot be explained, as its scores are not a sum "
                "over cues. That needs the default: model=meslin with model.kernels=1 and model.covariance=shared."
            )
        self.pipeline, self.form = pipeline, form
        numbers: dict[str, int] = {}
        of_source = [numbers.setdefault(pipeline.frontend.cue_name(each), len(numbers)) for each in form.sources]
        owners = torch.tensor(of_source)[form.owners]
        self._members = owners.argsort(stable=True).to(form.centre.device).split(owners.bincount().tolist())
        self._pooled = bool(pipeline.voiced_parts) and not pipeline.target.regression
        #: The names of the front end's cues.
        self.names = list(numbers)
        #: The names of an answer's terms after the intercept.
        self.term_names = self.names + [POOLING] * self._pooled

    def of_embeddings(self, embeddings: Tensor) -> Tensor:
        """[batch, size] -> contributions [batch, cues, names], in the units of the model's scores."""
        offsets, weights = embeddings - self.form.centre, self.form.weights
        return self._centred(torch.stack([offsets[:, own] @ weights[:, own].T for own in self._members], dim=1))

    def of_clips(self, found: PipelineOutput) -> Tensor:
        """[clips, 1 + terms, names]: the intercept, then the terms. They add up to logits or to unclipped ratings."""
        cues = self.of_embeddings(found.mean_embeddings(by_time=False)).double()
        intercept = self._centred(self.form.intercept.double()).expand(len(cues), 1, -1)
        terms = torch.cat([intercept, cues], dim=1) / self.pipeline.temperature
        if self._pooled:
            rest = self._centred(found.scores.double() - terms.sum(1)) * self._present
            terms = torch.cat([terms, rest[:, None]], dim=1)
        if isinstance(target := self.pipeline.target, Ratings):
            terms *= target.gain * target.spread
            terms[:, 0] += target.centre
            return terms
        # Uncertainty flattens all the logits of a clip by one factor.
        flattened, plain = (each.double().norm(dim=1) for each in (found.outputs, found.scores))
        return terms * (flattened / plain.clamp(min=1e-30))[:, None, None]

    @property
    def _present(self) -> Tensor:
        """Whether each class had training examples."""
        return self.form.intercept > ABSENT / 2

    def _centred(self, terms: Tensor) -> Tensor:
        return terms if self.pipeline.target.regression else terms - terms[..., self._present].mean(-1, keepdim=True)
