import math

import pytest
import torch
from torch.distributions import Normal

from emotion.errors import InputError
from emotion.models.meslin.ascent import Kernels, ascend
from emotion.models.meslin.mixture import DiagonalMixture


def start(classes=2, kernels=3, size=4):
    return Kernels.at_random(classes, kernels, size, torch.Generator().manual_seed(0))


def densities(kernels, points):
    """The kernels K (equation 4), their weights c (equation 3) and the mixture p."""
    each = Normal(kernels.means, kernels.deviations).log_prob(points[:, None]).exp().prod(2)
    weights = kernels.mixing.sigmoid() / kernels.mixing.sigmoid().sum(1, keepdim=True)
    return each, weights, (weights * each).sum(1)


def equations_5_to_9(kernels, points):
    each, weights, likelihood = densities(kernels, points)
    squashed = kernels.mixing.sigmoid()
    offsets, weighted = points[:, None] - kernels.means, (weights * each)[..., None]
    return (
        squashed * (1 - squashed) / squashed.sum(1, keepdim=True) * (each - likelihood[:, None]),
        weighted * offsets / kernels.deviations**2,
        weighted / kernels.deviations * ((offsets / kernels.deviations) ** 2 - 1),
    )


def test_the_gradients_are_those_of_the_paper_and_of_autograd():
    kernels = start()
    kernels.deviations.mul_(torch.linspace(0.5, 2, 24).view(2, 3, 4))
    points = torch.linspace(-1, 1, 8).double().view(2, 4)
    log_likelihood, gradients = kernels.log_gradients(points)

    tracked = Kernels(*(tensor.clone().requires_grad_() for tensor in kernels))
    likelihood = densities(tracked, points)[2]
    automatic = torch.autograd.grad(likelihood.log().sum(), tracked)
    torch.testing.assert_close(log_likelihood, likelihood.log())
    for ours, by_autograd, by_paper in zip(gradients, automatic, equations_5_to_9(kernels, points), strict=True):
        torch.testing.assert_close(ours, by_autograd, rtol=1e-9, atol=0)
        torch.testing.assert_close(torch.einsum("c,c...->c...", likelihood, ours), by_paper, rtol=1e-9, atol=0)


def test_the_start_is_that_of_the_paper():
    kernels = start(size=1000)
    assert kernels.means.min().item() == pytest.approx(-0.5, abs=0.01)
    assert kernels.means.max().item() == pytest.approx(0.5, abs=0.01)
    assert (kernels.deviations == math.sqrt(1 / 3)).all()
    torch.testing.assert_close(kernels.mixing.sigmoid().sum(1), torch.ones(2).double())


@pytest.mark.parametrize("on_logarithm", [False, True])
def test_a_step_follows_the_gradient_with_a_rate_for_each_family(on_logarithm, device):
    points, rates = torch.linspace(-0.5, 0.5, 8).view(2, 4), (0.3, 0.02, 0.01)
    mixture = DiagonalMixture(4, 2, 3).to(device)
    list(
        ascend(mixture, points.flip(0), torch.tensor([1, 0]), rates=rates, on_logarithm=on_logarithm, epochs=1, seed=0)
    )

    factor = 1 / densities(start(), points)[2] if on_logarithm else torch.ones(2).double()
    steps = (torch.einsum("c,c...->c...", factor, gradient) for gradient in equations_5_to_9(start(), points))
    expected = Kernels(*(value + rate * step for value, rate, step in zip(start(), rates, steps, strict=True)))
    torch.testing.assert_close(mixture.log_weights.exp().cpu(), densities(expected, points)[1].float())
    torch.testing.assert_close(mixture.means.cpu(), expected.means.float())
    torch.testing.assert_close(mixture.deviations.cpu(), expected.deviations.float())


def test_the_literal_rates_move_nothing_in_100_dimensions():
    points = torch.randn(20, 100, generator=torch.Generator().manual_seed(0)).tanh()
    mixture = DiagonalMixture(100, 2, 3)
    list(
        ascend(mixture, points, torch.arange(20) % 2, rates=(1e-6, 1e-10, 1e-11), on_logarithm=False, epochs=2, seed=0)
    )
    assert torch.equal(mixture.means, start(size=100).means.float())


def test_a_small_class_climbs_as_far_as_a_large_one():
    mixture = DiagonalMixture(4, 2, 1)
    targets = (torch.arange(30) < 3).long()
    list(ascend(mixture, torch.ones(30, 4), targets, rates=(0, 0.01, 0), on_logarithm=True, epochs=2, seed=0))
    remaining = (1 - mixture.means) / (1 - start(kernels=1).means.float())
    torch.testing.assert_close(remaining, torch.full_like(remaining, 0.99 ** (2 * 27)))


def test_divergence_names_the_rates():
    mixture, points = DiagonalMixture(4), torch.ones(50, 4)
    with pytest.raises(InputError, match="mean_rate"):
        list(ascend(mixture, points, torch.zeros(50).long(), rates=(0, 1e3, 0), on_logarithm=True, epochs=9, seed=0))
