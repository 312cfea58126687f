import pytest
import torch

from emotion.ragged import pad
from tests.models.fitted import build, fit, scores_of, sequences_of

SMALL = {"kind": "meslin", "units": 8, "leak_rates": [0.5]}
TARGETS = torch.tensor([0] * 12 + [1] * 6 + [2] * 2)
SEQUENCES = sequences_of(TARGETS)


@pytest.mark.parametrize(("units", "streams"), [(0, ((0, 1, 2, 3),)), (64, ())])
def test_without_units_or_streams_the_code_is_the_mean_and_deviation_of_the_features(units, streams):
    embeddings, steps = build({"kind": "meslin", "units": units}, streams=streams).encoder(*pad(SEQUENCES))
    expected = [torch.cat([sequence.mean(0), sequence.std(0, correction=0)]) for sequence in SEQUENCES]
    torch.testing.assert_close(embeddings, torch.stack(expected)[:, None])
    assert (steps == 1).all()


@pytest.mark.parametrize(("streams", "given", "used"), [(((0, 1),), None, 0.5), ((), None, 0.85), ((), 0.3, 0.3)])
def test_shrinkage_follows_the_front_end_unless_it_is_given(streams, given, used):
    assert build(SMALL | {"shrinkage": given}, streams=streams).mixture.shrinkage == used


def test_observed_priors_add_the_logarithm_of_each_share():
    equal = scores_of(fit(build(SMALL), SEQUENCES, TARGETS), SEQUENCES)
    observed = scores_of(fit(build(SMALL | {"priors": "observed"}), SEQUENCES, TARGETS), SEQUENCES)
    torch.testing.assert_close(observed, equal + torch.tensor([0.6, 0.3, 0.1]).log())


def test_each_class_is_scored_on_the_code_of_its_own_reservoirs():
    settings = SMALL | {"covariance": "diagonal", "reservoir_per_class": True, "shrinkage": 1e-6}
    model = fit(build(settings, classes=2), SEQUENCES[:18], TARGETS[:18])
    embeddings = model.encoder(*pad(SEQUENCES[:18]))[0].view(18, 2, -1)
    scores = scores_of(model, SEQUENCES[:18])
    for target in range(2):
        own = embeddings[TARGETS[:18] == target, target]
        expected = (
            torch.distributions.Normal(own.mean(0), own.std(0, correction=0)).log_prob(embeddings[:, target]).sum(1)
        )
        torch.testing.assert_close(scores[:, target], expected, rtol=0.01, atol=0.1)


@pytest.mark.parametrize("units", [0, 8])
def test_pooling_by_the_mean_leaves_out_the_deviations(units):
    means, both = (build(SMALL | {"units": units, "pooling": each}).encoder for each in ("mean", "mean_deviation"))
    halves = both(*pad(SEQUENCES))[0].unflatten(2, (-1, 2, units or both.size // 2))
    torch.testing.assert_close(means(*pad(SEQUENCES))[0], halves[:, :, :, 0].flatten(2))
    assert len(means.sources()[1]) == means.size == both.size // 2
