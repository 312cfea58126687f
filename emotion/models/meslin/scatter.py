"""The linear algebra of a covariance that all kernels share. This is where a default fit spends its time."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

#: Rows or columns of the points that one product takes. It bounds the copies in another precision or layout.
CHUNK = 2048
#: With less shrinkage than this, rounding in float32 shows in the posteriors.
LEAST_FLOAT32_SHRINKAGE = 0.05
#: With more points and dimensions than this over √shrinkage, one solve by iteration is quicker than a factorisation.
LARGEST_TO_FACTOR = 1500
#: The residual, relative to the means, at which the iteration is too accurate for a posterior to show the rest.
TOLERANCE, MOST_STEPS = 1e-4, 2000
#: The points whose covariance preconditions the iteration.
PRECONDITIONING_POINTS = 256
#: So much of the points stays in the cache between the two products of an iteration.
CACHED_NUMBERS = 2**21


class Scatter:
    """A = (1 − λ)·ZᵀZ/n + λ·I, factored once for all of EM's iterations.

    Z [n, size] holds the standardised points, each times the root of its weight. The weights have a mean of 1.
    With fewer points than dimensions it factors the dual, (1 − λ)·ZZᵀ/n + λ·I, which is smaller. Otherwise it sums ZᵀZ
    over chunks of points.
    """

    def __init__(self, points: Tensor, shrinkage: float, weights: Tensor | None = None) -> None:
        count, size = points.shape
        self.points = points
        self.shrinkage = shrinkage
        self.is_dual = count < size
        self.dtype = working_dtype(points.device, shrinkage)
        self.roots = (points.new_ones(count) if weights is None else weights).sqrt()[:, None]
        rows, scales = (each.T if self.is_dual else each for each in (points, self.roots.expand_as(points)))
        self.factor = _factor(rows, scales, (1 - shrinkage) / count, shrinkage, self.dtype)

    def solve(self, responsibilities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The kernels' means M [kernels, size], M·Σ⁻¹ and log|Σ|, for responsibilities [n, kernels] times the weights.

        The shrunk covariance within kernels is Σ = A − Mᵀ·P·M, where P is diagonal: (1 − λ) times each kernel's share
        of the points. By Woodbury's identity, M·Σ⁻¹ = C⁻¹·M·A⁻¹ and |Σ| = |C|·|A|, with C = I − M·A⁻¹·Mᵀ·P.
        """
        count, size = self.points.shape
        totals = responsibilities.double().sum(0)
        averaging = responsibilities / totals.clamp(min=1e-10)
        if self.is_dual:
            unweighted = averaging / self.roots
            duals = self._divide(unweighted)
            means, solved = self._weighted_sums(torch.cat([averaging, duals * self.roots], dim=1)).chunk(2)
            # Equal to the other branch's, but its subtraction from I loses no digits when the kernels lie far apart.
            explained = unweighted.T @ (unweighted - self.shrinkage * duals)
        else:
            means = self._weighted_sums(averaging)
            solved = self._divide(means.T).T
            explained = solved @ means.T * (1 - self.shrinkage) / count
        correction = torch.eye(len(means)).to(means) - explained * totals
        log_determinant = (
            2 * self.factor.diagonal().double().log().sum()
            + (size - len(self.factor)) * math.log(self.shrinkage)
            + correction.logdet()
        )
        return means, torch.linalg.solve(correction, solved), log_determinant

    def regress(self, wanted: Tensor) -> Tensor:
        """The ridge coefficients [outputs, size] for centred values [n, outputs]."""
        scaled = wanted * self.roots * (1 - self.shrinkage) / len(wanted)
        if self.is_dual:
            return self._weighted_sums(self._divide(scaled) * self.roots)
        return self._divide(self._weighted_sums(scaled * self.roots).T).T

    def _weighted_sums(self, weights: Tensor) -> Tensor:
        chunks = zip(weights.to(self.dtype).split(CHUNK), self.points.split(CHUNK), strict=True)
        return torch.stack([some.T @ points.to(self.dtype) for some, points in chunks]).double().sum(0)

    def _divide(self, columns: Tensor) -> Tensor:
        # `cholesky_solve` would copy the factor.
        halfway = torch.linalg.solve_triangular(self.factor, columns.to(self.dtype), upper=False)
        return torch.linalg.solve_triangular(self.factor.T, halfway, upper=True).double()


def working_dtype(device: torch.device, shrinkage: float) -> torch.dtype:
    """float32 where it is accurate enough, since most GPUs are dozens of times slower in float64."""
    is_rounded = device.type == "cuda" and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return torch.float64 if is_rounded or shrinkage < LEAST_FLOAT32_SHRINKAGE else torch.float32


def suits_iteration(points: Tensor, shrinkage: float) -> bool:
    is_large = min(points.shape) > LARGEST_TO_FACTOR / math.sqrt(shrinkage)
    return points.is_cpu and is_large and shrinkage >= LEAST_FLOAT32_SHRINKAGE


def solve_by_iteration(points: Tensor, shrinkage: float, responsibilities: Tensor) -> tuple[Tensor, Tensor]:
    """M and M·Σ⁻¹ as from `Scatter.solve`, by block conjugate gradients, in time and memory that grow only as Z does.

    In place, each point becomes its deviation from its kernels' mean, times the root of its weight. For these rows D,
    Σ = (1 − λ)·(DᵀD + Mᵀ·B·M)/n + λ·I, where B is 0 unless points are shared between kernels. Σ is never formed: each
    of about twenty steps applies it to one direction for each kernel, in one pass over the points.
    """
    shares, rows = responsibilities.to(points), 1 + CACHED_NUMBERS // points.shape[1]
    chunks = list(zip(points.split(rows), shares.split(rows), strict=True))
    means = sum((own.T @ chunk).double() for chunk, own in chunks) / shares.double().sum(0).clamp(min=1e-10)[:, None]
    for chunk, own in chunks:
        weights = own.sum(1, keepdim=True)
        chunk.addmm_(own / weights, means.float(), alpha=-1).mul_(weights.sqrt())
    exact = shares.double()
    between = exact.sum(0).diag() - exact.T @ (exact / exact.sum(1, keepdim=True))

    def times_covariance(directions: Tensor) -> Tensor:
        # NumPy's matrix products take half the time of PyTorch's where one side has so few rows.
        single = directions.float().numpy().T
        scattered = sum((chunk.numpy() @ single).T @ chunk.numpy() for chunk, _ in chunks)
        total = torch.as_tensor(scattered).double() + directions @ means.T @ between @ means
        return (total / len(points)).lerp(directions, shrinkage)

    sample = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:PRECONDITIONING_POINTS]
    precondition = _preconditioner(points[sample], shrinkage)
    solved, residuals, directions = torch.zeros_like(means), means, precondition(means)
    for _ in range(MOST_STEPS):
        if residuals.norm() <= TOLERANCE * means.norm():
            return means, solved
        # Orthonormal directions keep the curvature invertible, though the means of centred points are dependent.
        directions = torch.linalg.qr(directions.T).Q.T
        products = times_covariance(directions)
        inverse_curvature = torch.linalg.inv(directions @ products.T)
        steps = residuals @ directions.T @ inverse_curvature
        solved, residuals = solved + steps @ directions, residuals - steps @ products
        wanted = precondition(residuals)
        directions = wanted - wanted @ products.T @ inverse_curvature @ directions
    raise ArithmeticError("Conjugate gradients did not converge.")


def _preconditioner(deviations: Tensor, shrinkage: float) -> Callable[[Tensor], Tensor]:
    """Divides by (1 − λ)·DᵀD/m + μ·I, up to a factor, for the deviations D of m points from their kernels' means.

    That evens out the few strongest directions, and saves two steps in three. μ is λ and half of the variance that one
    point adds along itself, so that what is mere chance in so small a sample counts for little.
    """
    count = len(deviations)
    gram = (deviations @ deviations.T).double() * (1 - shrinkage) / count
    ridge = shrinkage + gram.diagonal().mean() / 2
    inverse = torch.linalg.inv(gram + ridge * torch.eye(count)) * (1 - shrinkage) / count
    return lambda rows: rows - ((rows.float() @ deviations.T).double() @ inverse).float() @ deviations


def _factor(rows: Tensor, scales: Tensor, gain: float, ridge: float, dtype: torch.dtype) -> Tensor:
    """The Cholesky factor of gain·`_product` + ridge·I, in the lower triangle."""
    matrix = _product(rows, scales, dtype)
    matrix.mul_(gain).diagonal().add_(ridge)
    # SciPy's could work in place, but its threads spin at so many barriers that a busy core slows it tenfold.
    return torch.linalg.cholesky(matrix)


def _product(rows: Tensor, scales: Tensor, dtype: torch.dtype) -> Tensor:
    """SᵀS for S = rows·scales, number by number, at least in the lower triangle."""
    product = rows.new_zeros(rows.shape[1], rows.shape[1], dtype=dtype)
    chunks = (chunk.to(dtype) * own for chunk, own in zip(rows.split(CHUNK), scales.split(CHUNK), strict=True))
    if rows.is_cuda:
        for chunk in chunks:
            product.addmm_(chunk.T, chunk)
        return product

    # PyTorch has no product that computes one triangle only.
    from scipy import linalg

    lower = product.numpy().T
    add_product = linalg.get_blas_funcs("syrk", [lower])
    for chunk in chunks:
        by_columns = chunk.stride(0) == 1
        array = chunk.numpy() if by_columns else chunk.numpy().T
        lower = add_product(1.0, array, beta=1.0, c=lower, trans=by_columns, lower=True, overwrite_c=True)
    return torch.from_numpy(lower)
