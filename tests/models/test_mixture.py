from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from torch.distributions import MultivariateNormal

from emotion.models.meslin import mixture, scatter
from emotion.models.meslin.mixture import DiagonalMixture, SharedDensity, SharedMixture
from emotion.models.meslin.standardising import _spread_apart

KINDS = [SharedMixture, SharedDensity, DiagonalMixture]


def clouds(count, size, groups, separation=1.0, seed=0):
    """Correlated Gaussian clouds in uneven units, away from the origin."""
    generator = torch.Generator().manual_seed(seed)
    members = torch.arange(count) % groups
    centres = separation * torch.randn(groups, size, generator=generator)
    mixing = torch.eye(size) + torch.randn(size, size, generator=generator) / size**0.5 / 2
    points = centres[members] + torch.randn(count, size, generator=generator) @ mixing
    return points * torch.linspace(0.5, 5, size) + 10, members


def fitted(model, points, targets=None, **options):
    assert list(model.fit(points, targets, **options))
    return model


def assert_close(actual, expected, tolerance):
    torch.testing.assert_close(actual.cpu().double(), torch.as_tensor(expected).double(), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("count", "size"), [(60, 150), (150, 40)], ids=["dual", "summed"])
@pytest.mark.parametrize("shrinkage", [0.6, 0.01])
def test_one_shared_kernel_is_shrunk_linear_discriminant_analysis(count, size, shrinkage, device, monkeypatch):
    monkeypatch.setattr(scatter, "CHUNK", 32)
    points, targets = clouds(count + 20, size, 3, separation=0.2)
    model = fitted(SharedMixture(size, 3, shrinkage=shrinkage).to(device), points[:count], targets[:count])

    # scikit-learn shrinks toward the mean variance, not toward 1. That changes the shrinkage and scales the scores.
    standard = (points.double() - points[:count].mean(0)) / points[:count].std(0, correction=0)
    training, labels = standard[:count], targets[:count]
    within = sum(training[labels == target].var(0, correction=0).mean().item() for target in range(3)) / 3
    scale = (1 - shrinkage) + shrinkage / within
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage / within / scale).fit(training, labels)
    expected = (torch.tensor(peer.decision_function(standard)) + torch.tensor(3.0).log()) / scale
    assert_close(model(points.to(device)), expected, 1e-5 * expected.abs().max().item())


@pytest.mark.parametrize(("kind", "covariance"), [(SharedDensity, "tied"), (DiagonalMixture, "diag")])
def test_em_reaches_the_density_that_scikit_learn_finds(kind, covariance, device, monkeypatch):
    monkeypatch.setattr(mixture, "SETTLED", 1e-7)
    points, _ = clouds(700, 4, 3, separation=1.5, seed=2)
    training, held_out = points[:600], points[600:]
    model = kind(4, kernels=3, shrinkage=1e-6).to(device)
    bounds = [figures["log_likelihood_bound"] for figures in model.fit(training, epochs=300)]
    peer = GaussianMixture(3, covariance_type=covariance, tol=1e-12, max_iter=999, random_state=0)
    peer.fit(training.double())

    assert bounds[-1] > bounds[0] + 1e-3
    assert torch.tensor(bounds).diff().min() > -1e-5
    assert bounds[-1] == pytest.approx(peer.score(training.double()), abs=1e-4)
    assert_close(model(held_out.to(device))[:, 0], peer.score_samples(held_out.double()), 1e-3)
    ours = model.responsibilities(held_out.to(device))[:, 0]
    theirs = torch.tensor(peer.predict_proba(held_out.double()))
    assert_close(ours[:, ours.sum(0).argsort()], theirs[:, theirs.sum(0).argsort()], 1e-3)


@pytest.mark.parametrize(("count", "size"), [(30, 50), (50, 30)], ids=["dual", "summed"])
def test_the_low_rank_solve_equals_the_direct_one_for_soft_responsibilities(count, size, device):
    points = clouds(count, size, 2)[0].double()
    points = (points - points.mean(0)) / points.std(0)
    shares = torch.randn(count, 4, generator=torch.Generator().manual_seed(0)).double().softmax(1)
    means = shares.T @ points / shares.sum(0)[:, None]
    residuals = points[:, None] - means
    covariance = 0.7 * torch.einsum("nk,nki,nkj->ij", shares, residuals, residuals) / count + 0.3 * torch.eye(size)

    solution = scatter.Scatter(points.float().to(device), 0.3).solve(shares.to(device))
    for actual, expected in zip(solution, (means, means @ covariance.inverse(), covariance.logdet()), strict=True):
        assert_close(actual, expected, 1e-4)


@pytest.mark.parametrize(("count", "size"), [(100, 1500), (600, 400)], ids=["dual", "summed"])
def test_float32_is_accurate_where_the_classes_lie_far_apart(count, size, monkeypatch):
    points, targets = clouds(count, size, 4, separation=100)
    single = fitted(SharedMixture(size, 4, shrinkage=0.05), points, targets)(points)
    monkeypatch.setattr(scatter, "LEAST_FLOAT32_SHRINKAGE", 1)
    double = fitted(SharedMixture(size, 4, shrinkage=0.05), points, targets)(points)
    assert_close(single, double, 1e-3 * double.abs().max().item())


@given(
    count=st.sampled_from([1, 2, 9, 300]),
    size=st.sampled_from([1, 3, 200]),
    separation=st.sampled_from([0.0, 0.3, 100.0]),
    shrinkage=st.sampled_from([0.05, 0.6, 1.0]),
)
def test_a_large_fit_iterates_to_what_float64_factors(count, size, separation, shrinkage):
    points, targets = clouds(count, size, 4, separation)
    iterated, factored = (SharedMixture(size, 5, shrinkage=shrinkage) for _ in range(2))
    with patch.multiple(scatter, LARGEST_TO_FACTOR=0, CACHED_NUMBERS=5000):
        assert list(iterated.fit(points, targets)) == [{}]
    with patch.object(scatter, "LEAST_FLOAT32_SHRINKAGE", 2):
        expected = fitted(factored, points, targets)(points)[:, targets.unique()]
    assert_close(iterated(points)[:, targets.unique()], expected, 1e-3 * expected.abs().max().item())


@pytest.mark.parametrize("kind", [SharedDensity, DiagonalMixture])
def test_a_shrunk_density_is_normalised_in_the_units_of_the_points(kind, device):
    points = clouds(220, 12, 1)[0].double()
    training, held_out = points[:200], points[200:]
    covariance = training.T.cov(correction=0)
    diagonal = covariance.diag().diag()
    covariance = 0.4 * covariance + 0.6 * diagonal if kind is SharedDensity else diagonal
    expected = MultivariateNormal(training.mean(0), covariance).log_prob(held_out)
    assert_close(fitted(kind(12).to(device), training)(held_out.float().to(device))[:, 0], expected, 1e-4)


def test_an_iteration_that_cannot_converge_says_so(monkeypatch):
    monkeypatch.setattr(scatter, "MOST_STEPS", 3)
    with pytest.raises(ArithmeticError):
        scatter.solve_by_iteration(torch.full((4, 3), torch.nan), 0.6, torch.eye(4))


@pytest.mark.parametrize(
    ("kind", "products", "shrinkage", "bits"),
    [("cuda", "highest", 0.5, 32), ("cuda", "high", 0.5, 64), ("cuda", "highest", 0.01, 64), ("cpu", "high", 0.5, 32)],
)
def test_the_head_takes_double_precision_only_against_tf32_or_little_shrinkage(kind, products, shrinkage, bits):
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(products)
    try:
        assert torch.finfo(scatter.working_dtype(torch.device(kind), shrinkage)).bits == bits
    finally:
        torch.set_float32_matmul_precision(before)


def test_the_default_fit_takes_one_step_and_keeps_nothing_quadratic():
    points, targets = clouds(40, 300, 2)
    untouched = points.clone()
    model = SharedMixture(300, 2)
    assert len(list(model.fit(points, targets))) == 1
    assert max(tensor.numel() for tensor in model.state_dict().values()) == 2 * 300
    assert torch.equal(points, untouched)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shrinkage", [1e-6, 0.6])
def test_two_far_points_for_three_kernels_and_a_constant_dimension(kind, shrinkage, device):
    points = torch.tensor([[9999.0, 0.1], [0.0, 0.1], [9999.0, 0.1], [9999.0, 0.1]])
    model = fitted(kind(2, 2, 3, shrinkage).to(device), points, torch.tensor([0, 0, 1, 1]))
    scores = model(torch.cat([points, points + 1e-3]).to(device))
    assert scores.isfinite().all()
    assert scores[:2].argmax(1).tolist() == [1, 0]


@given(
    kind=st.sampled_from(KINDS),
    count=st.integers(1, 12),
    size=st.integers(1, 12),
    kernels=st.integers(1, 4),
    shrinkage=st.sampled_from([1e-6, 0.05, 1.0]),
    scale=st.sampled_from([0.0, 1e-8, 1.0, 1e8]),
)
def test_any_small_sample_gives_finite_figures_and_scores(kind, count, size, kernels, shrinkage, scale):
    points, targets = clouds(count, size, 3)
    model = kind(size, 3, kernels, shrinkage)
    bounds = [figures["log_likelihood_bound"] for figures in model.fit(points * scale, targets, epochs=5)]
    assert torch.tensor(bounds).isfinite().all()
    assert model(points * scale).isfinite().all()


@pytest.mark.parametrize("kind", KINDS)
def test_scoring_stays_on_the_device(kind):
    assert kind(5, 3, 2).to("meta")(torch.empty(7, 5, device="meta")).shape == (7, 3)


@pytest.mark.parametrize("kind", [SharedMixture, SharedDensity, DiagonalMixture])
@pytest.mark.parametrize(("count", "size", "largest"), [(30, 90, 1e9), (90, 20, 1e9), (90, 20, 0)])
def test_a_point_of_twice_the_weight_counts_as_two(kind, count, size, largest, monkeypatch):
    monkeypatch.setattr(scatter, "LARGEST_TO_FACTOR", largest)
    points, targets = clouds(count, size, 3)
    points = ((points - points.mean(0)) / points.std(0)).float()
    # The standardisation takes no weights, so it is left out of the comparison.
    monkeypatch.setattr(kind, "_standardise", lambda mixture, points: None)
    repeats = 1 + torch.arange(count) % 4 // 2
    weighted, repeated = kind(size, 3), kind(size, 3)
    figures = list(weighted.fit(points, targets, repeats.float()))
    (expected,) = repeated.fit(points.repeat_interleave(repeats, 0), targets.repeat_interleave(repeats))
    assert figures == [pytest.approx(expected, rel=1e-4)]
    assert_close(weighted(points), repeated(points), 1e-3 * repeated(points).abs().max().item())


def test_versions_of_a_point_move_apart_about_their_weighted_mean():
    generator = torch.Generator().manual_seed(0)
    groups = torch.arange(150).repeat_interleave(torch.randint(1, 5, (150,), generator=generator))
    points, weights = (
        torch.randn(len(groups), 7, generator=generator),
        0.1 + torch.rand(len(groups), generator=generator),
    )
    means = torch.stack([(weights * (groups == group)) @ points / weights[groups == group].sum() for group in groups])
    expected = means + 1.8 * (points - means)
    _spread_apart(points, weights, groups, 1.8)
    assert_close(points, expected, 1e-5)
