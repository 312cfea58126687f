"""Adds a starting model's scores to those of a head that was fitted on new data. The sum is one linear head again."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from emotion.models.base import ABSENT, LinearForm
from emotion.models.meslin.mixture import SharedMixture
from emotion.models.meslin.model import MESLiN

#: The utterances that a prior is worth: on the mean of a matched class, on that of another, and on the covariance.
MATCHED_PRIOR, UNMATCHED_PRIOR, COVARIANCE_PRIOR = 30, 1, 50
#: Against the starting model, the new head weighs (n / EVEN_AT)^GROWTH for n utterances of a typical class.
EVEN_AT, GROWTH = 15, 0.7


@dataclass(frozen=True)
class Prior:
    """A starting model's scores, weights·embedding + biases, for the classes that it has learned."""

    weights: Tensor
    biases: Tensor
    #: [new classes, its classes]: 1 where the two have one name.
    matches: Tensor

    @classmethod
    def of(cls, form: LinearForm, matches: Tensor) -> "Prior":
        learned, (weights, biases) = form.intercept.cpu() > ABSENT / 2, _affine(form)
        weights, biases = weights[learned], biases[learned]
        # Only differences between scores mean anything.
        return cls(weights - weights.mean(0), biases - biases.mean(), matches[:, learned].double())

    def scores(self, embeddings: Tensor) -> Tensor:
        return embeddings.cpu().double() @ self.weights.T + self.biases


def blend(model: MESLiN, prior: Prior, old: Tensor, new: Tensor, targets: Tensor, counts: Tensor) -> Tensor:
    """Make the model's head the `combination` of itself and the prior, and return its scores.

    `old` and `new` are the prior's and the model's scores of some training embeddings, and `counts` the utterances
    of each class. A class without any keeps the starting model's score, if it has one.
    """
    head, form, new = model.mixture, model.linear_form(), new.cpu().double()
    assert isinstance(head, SharedMixture)
    assert form
    of_old, of_new, offsets = combination(old, new, targets, counts.double(), prior.matches)
    weights, biases = _affine(form)
    weights, biases = of_old @ prior.weights + of_new @ weights, of_old @ prior.biases + of_new @ biases + offsets
    head.directions.copy_(weights * head.spread.cpu())
    head.biases.copy_(biases + weights @ head.centre.cpu().double())
    head.log_weights.copy_(torch.where((counts > 0) | prior.matches.any(1), 0.0, ABSENT)[:, None])
    model.log_priors.zero_()
    return old @ of_old.T + new @ of_new.T + offsets


def combination(
    old: Tensor, new: Tensor, targets: Tensor, counts: Tensor, matches: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A, B and c of the scores A·old + B·new + c, in which each of the two counts in units of its spread."""
    present, members = counts > 0, one_hot(targets, len(counts)).double()
    averaging = members / members.sum(0).clamp(min=1)
    shares = averaging.sum(1) / present.sum()

    of_old, offsets = _discriminant(old, averaging, counts, matches)
    # Scores that tell the classes apart badly spread by less than 1, and are not magnified.
    scale = max(_spread(old @ of_old.T, shares, present), 1.0)

    centring = torch.diag(present.double()) - torch.outer(present, present).double() / present.sum()
    weight = (counts[present].log().mean().exp() / EVEN_AT) ** GROWTH
    of_new = centring * weight / (_spread(new @ centring, shares, present) or 1.0)
    # The noise in the mean of a rare class reads as distance from all audio, so such a class is centred instead.
    centre = shares @ (new @ of_new.T)
    correction = (centre[counts.argmax()] - centre) * (1 - counts / counts.max()) * present
    return of_old / scale, of_new, offsets / scale + correction


def _discriminant(scores: Tensor, averaging: Tensor, counts: Tensor, matches: Tensor) -> tuple[Tensor, Tensor]:
    """Linear discriminant analysis of the starting model's scores, as a matrix [classes, scores] and offsets.

    A class's mean is shrunk toward b + δ·e, where e marks the score of the same name, if there is one. The shift b of
    the new data and the lead δ ≥ 0 are fitted to all the classes by least squares.
    """
    present, size = counts > 0, scores.shape[1]
    means, marks = averaging.T @ scores, matches - matches.mean(1, keepdim=True)
    centre, marks = means[present].mean(0), marks - marks[present].mean(0)
    residuals, means = scores - (averaging > 0).double() @ means, means - centre
    lead = ((means * marks)[present].sum() / marks[present].square().sum().clamp(min=1e-12)).clamp(min=0)
    prior_counts = torch.where(matches.any(1), MATCHED_PRIOR, UNMATCHED_PRIOR)
    means = (lead * marks).lerp(means, (counts / (counts + prior_counts))[:, None])

    freedom, scatter = counts.sum() - present.sum(), residuals.T @ residuals * counts.sum() / len(scores)
    # One utterance's worth of the whole variance stands in where each class has a single one.
    variance = (scatter.trace() + (scores - centre).square().sum(1).mean()) / (freedom + 1) / max(size - 1, 1)
    identity = torch.eye(size).double() * variance.clamp(min=1e-12)
    covariance = (scatter + COVARIANCE_PRIOR * identity) / (freedom + COVARIANCE_PRIOR)
    mapping = torch.linalg.solve(covariance, means.T).T
    return mapping, -(mapping * (centre + means / 2)).sum(1)


def _spread(scores: Tensor, shares: Tensor, present: Tensor) -> float:
    """The root mean square of the scores' differences between classes, about their mean over the utterances."""
    return float((shares @ (scores - shares @ scores)[:, present].var(1, correction=0)).sqrt())


def _affine(form: LinearForm) -> tuple[Tensor, Tensor]:
    weights, centre, intercept = (each.cpu().double() for each in (form.weights, form.centre, form.intercept))
    return weights, intercept - weights @ centre
