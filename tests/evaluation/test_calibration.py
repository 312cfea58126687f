import pytest
import torch

import emotion
from emotion.models.meslin import MESLiN
from emotion.targets.classes import fit_temperature


@pytest.mark.parametrize("temperature", [0.1, 1, 300])
def test_it_recovers_the_temperature_that_made_the_labels(temperature):
    generator = torch.Generator().manual_seed(0)
    scores = 2 * torch.randn(20_000, 5, generator=generator)
    targets = torch.multinomial(scores.softmax(1), 1, generator=generator)[:, 0]
    fitted, _ = fit_temperature(temperature * scores, targets, torch.arange(5), targets < 0)
    assert fitted == pytest.approx(temperature, rel=0.03)


def test_a_few_right_answers_do_not_make_it_certain():
    scores = torch.tensor([[50.0, 0, -1e12]] * 8)
    temperature, _ = fit_temperature(
        scores, torch.zeros(8, dtype=torch.long), torch.arange(2), torch.zeros(8, dtype=torch.bool)
    )
    assert (scores[0] / temperature).softmax(0)[0] == pytest.approx(0.9, abs=1e-3)


def test_scores_that_scale_with_the_training_set_give_the_same_probabilities(train, trained, voices, monkeypatch):
    plain_fit = MESLiN.fit

    def scaled_fit(model, examples):
        yield from plain_fit(model, examples)
        for weights in model.mixture.directions, model.mixture.biases:
            weights *= 100 / len(examples.targets) ** 2

    monkeypatch.setattr(MESLiN, "fit", scaled_fit)
    scaled = train()
    assert scaled.metrics["calibration_error"] == pytest.approx(trained.metrics["calibration_error"], abs=1e-4)
    clip = min(voices.rglob("*.wav"))
    first, second = (emotion.load(run.model_path).predict(clip).probabilities for run in (scaled, trained))
    assert first == pytest.approx(second, rel=1e-2)
