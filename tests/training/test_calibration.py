import pytest
import torch

from emotion.training.calibration import fit_temperature


@pytest.mark.parametrize("temperature", [0.1, 1, 300])
def test_it_recovers_the_temperature_that_made_the_labels(temperature):
    generator = torch.Generator().manual_seed(0)
    scores = 2 * torch.randn(20_000, 5, generator=generator)
    targets = torch.multinomial(scores.softmax(1), 1, generator=generator)[:, 0]
    assert fit_temperature(temperature * scores, targets, torch.arange(5)) == pytest.approx(temperature, rel=0.03)


def test_a_few_right_answers_do_not_make_it_certain():
    scores = torch.tensor([[50.0, 0, -1e12]] * 8)
    temperature = fit_temperature(scores, torch.zeros(8, dtype=torch.long), trained=torch.arange(2))
    assert (scores[0] / temperature).softmax(0)[0] == pytest.approx(0.9, abs=1e-3)
