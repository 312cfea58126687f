"""What must hold for MESLiN and for each baseline."""

import json
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load, save

from emotion.errors import InputError
from emotion.models import MODELS
from tests.models.fitted import build, fit, scores_of, sequences_of

SMALL = {"kind": "meslin", "units": 8, "leak_rates": [0.5]}
SETTINGS = {
    "meslin": SMALL,
    "no reservoir": SMALL | {"units": 0, "kernels": 2},
    "diagonal": SMALL | {"covariance": "diagonal", "kernels": 3, "reservoir_per_class": True},
    "ascent": SMALL | {"covariance": "diagonal", "kernels": 3, "training": "ascent", "mean_rate": 0.02},
    "nearest_neighbor": {"kind": "nearest_neighbor"},
    "mlp": {"kind": "mlp", "epochs": 60},
    "adaboost": {"kind": "adaboost", "epochs": 30, "rounds": 3},
    "svm": {"kind": "svm"},
}
TARGETS = torch.arange(45) % 3
TRAINING, TEST = sequences_of(TARGETS), sequences_of(TARGETS, seed=1)


@pytest.fixture(params=SETTINGS)
def settings(request):
    return SETTINGS[request.param]


def test_it_learns_and_scores_an_item_alike_alone_and_in_a_batch(settings, device):
    model = fit(build(settings), TRAINING, TARGETS, device)
    scores = scores_of(model, TEST, device)
    assert (scores.argmax(1) == TARGETS).float().mean() > 0.9
    alone = torch.cat([scores_of(model, [sequence], device) for sequence in TEST[:5]])
    torch.testing.assert_close(alone, scores[:5], rtol=1e-4, atol=1e-3)


def test_its_state_loads_into_a_fresh_model(settings, device):
    model = fit(build(settings), TRAINING, TARGETS, device)
    fresh = build(settings).to(device)
    fresh.load_state_dict(load(save(model.state_dict())))
    assert torch.equal(scores_of(fresh, TEST, device), scores_of(model, TEST, device))


def test_the_seed_alone_decides_the_result_even_under_autocast(settings):
    expected = scores_of(fit(build(settings), TRAINING, TARGETS), TEST)
    torch.rand(3)
    with torch.autocast("cpu"):
        assert torch.equal(scores_of(fit(build(settings), TRAINING, TARGETS), TEST), expected)


@pytest.mark.parametrize("targets", [[0, 2], [0, 0, 0, 2], [1]], ids=["one each", "uneven", "one class"])
def test_a_class_without_examples_gets_a_very_low_finite_score(settings, targets, device):
    model = fit(build(settings), sequences_of(targets), targets, device)
    scores = scores_of(model, TEST, device)
    seen = torch.isin(torch.arange(3), torch.tensor(targets))
    assert scores.isfinite().all()
    assert scores[:, ~seen].max() < scores[:, seen].min() - 1e6


@pytest.mark.parametrize("name", ["meslin", "no reservoir", "nearest_neighbor", "svm"])
def test_features_that_are_not_numbers_are_refused(name):
    with pytest.raises(InputError, match="not a number"):
        fit(build(SETTINGS[name]), [TRAINING[0] * torch.nan, *TRAINING[1:]], TARGETS)


@pytest.mark.parametrize("kind", ["meslin", "lstm", "nearest_neighbor", "mlp", "adaboost", "svm"])
def test_the_config_holds_every_setting_at_its_default(kind):
    config = Path(__file__).parents[2] / "conf" / "model" / f"{kind}.yaml"
    assert yaml.safe_load(config.read_text()) == json.loads(json.dumps(MODELS.complete({"kind": kind}, "task")))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("meslin", "kernels", 0),
        ("meslin", "kernels", 1.5),
        ("meslin", "shrinkage", 0),
        ("meslin", "shrinkage", 60),
        ("meslin", "covariance", "full"),
        ("meslin", "training", "ascent"),
        ("meslin", "reservoir_per_class", True),
        ("meslin", "units", -1),
        ("meslin", "epochs", 0),
        ("nearest_neighbor", "frames", 2),
        ("nearest_neighbor", "priors", "flat"),
        ("mlp", "batch_size", 0),
        ("adaboost", "rounds", 0),
        ("svm", "nu", 1.5),
        ("svm", "gamma", 0),
    ],
)
def test_a_bad_setting_is_refused_by_name(kind, name, value):
    with pytest.raises(InputError, match=name):
        build({"kind": kind, name: value})
