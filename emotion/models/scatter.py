"""The linear algebra of a covariance that all kernels share. This is where a default fit spends its time."""

import math

import numpy as np
import torch
from torch import Tensor

#: Rows or columns of the points that one product takes. It bounds the copies in another precision or layout.
CHUNK = 2048
#: With less shrinkage than this, rounding in float32 shows in the posteriors.
LEAST_FLOAT32_SHRINKAGE = 0.05
#: With more points and dimensions than this over √shrinkage, one solve by iteration is quicker than a factorisation.
LARGEST_TO_FACTOR = 2700
#: The residual, relative to the means, at which the iteration is as accurate as a factorisation in float32.
TOLERANCE, MOST_STEPS = 1e-6, 2000
#: So much of the points stays in a core's cache between the two products of an iteration.
CACHED_NUMBERS = 2**20
#: The most that is kept of the latest fits' products.
REMEMBERED_BYTES = 128_000_000

_products: dict[tuple[bytes, int, torch.dtype], Tensor] = {}


class Scatter:
    """A = (1 − λ)·ZᵀZ/n + λ·I for standardised points Z [n, size], factored once for all of EM's iterations.

    With fewer points than dimensions it factors the dual, (1 − λ)·ZZᵀ/n + λ·I, which is smaller. Otherwise it sums ZᵀZ
    over chunks of points.
    """

    def __init__(self, points: Tensor, shrinkage: float) -> None:
        count, size = points.shape
        self.points = points
        self.shrinkage = shrinkage
        self.is_dual = count < size
        # On CUDA, float32 products may be rounded to TF32.
        self.dtype = torch.float64 if points.is_cuda or shrinkage < LEAST_FLOAT32_SHRINKAGE else torch.float32
        self.factor = _factor(points.T if self.is_dual else points, (1 - shrinkage) / count, shrinkage, self.dtype)

    def solve(self, responsibilities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The kernels' means M [kernels, size], M·Σ⁻¹ and log|Σ|, for responsibilities [n, kernels].

        The shrunk covariance within kernels is Σ = A − Mᵀ·P·M, where P is diagonal: (1 − λ) times each kernel's share
        of the points. By Woodbury's identity, M·Σ⁻¹ = C⁻¹·M·A⁻¹ and |Σ| = |C|·|A|, with C = I − M·A⁻¹·Mᵀ·P.
        """
        count, size = self.points.shape
        totals = responsibilities.double().sum(0)
        averaging = responsibilities / totals.clamp(min=1e-10)
        if self.is_dual:
            duals = self._divide(averaging)
            means, solved = self._weighted_sums(torch.cat([averaging, duals], dim=1)).chunk(2)
            # Equal to the other branch's, but its subtraction from I loses no digits when the kernels lie far apart.
            explained = averaging.T @ (averaging - self.shrinkage * duals)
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

    def _weighted_sums(self, weights: Tensor) -> Tensor:
        chunks = zip(weights.to(self.dtype).split(CHUNK), self.points.split(CHUNK), strict=True)
        return torch.stack([some.T @ points.to(self.dtype) for some, points in chunks]).double().sum(0)

    def _divide(self, columns: Tensor) -> Tensor:
        # `cholesky_solve` would copy the factor.
        halfway = torch.linalg.solve_triangular(self.factor, columns.to(self.dtype), upper=False)
        return torch.linalg.solve_triangular(self.factor.T, halfway, upper=True).double()


def suits_iteration(points: Tensor, shrinkage: float) -> bool:
    is_large = min(points.shape) > LARGEST_TO_FACTOR / math.sqrt(shrinkage)
    return points.is_cpu and is_large and shrinkage >= LEAST_FLOAT32_SHRINKAGE


def solve_by_iteration(points: Tensor, shrinkage: float, responsibilities: Tensor) -> tuple[Tensor, Tensor]:
    """M and M·Σ⁻¹ as from `Scatter.solve`, by block conjugate gradients, in time and memory that grow only as Z does.

    Σ = (1 − λ)·Zᵀ·(Z − R·M)/n + λ·I for responsibilities R. It is never formed: each of some dozens of steps applies it
    to one direction for each kernel, in one pass over the points.
    """
    shares, rows = responsibilities.to(points), 1 + torch.get_num_threads() * CACHED_NUMBERS // points.shape[1]
    chunks = list(zip(points.split(rows), shares.split(rows), strict=True))
    means = sum((own.T @ chunk).double() for chunk, own in chunks) / shares.double().sum(0).clamp(min=1e-10)[:, None]

    def times_covariance(directions: Tensor) -> Tensor:
        single, centres = directions.float(), (directions @ means.T).float()
        scattered = torch.zeros_like(single)
        for chunk, own in chunks:
            scattered.addmm_(single @ chunk.T - centres @ own.T, chunk)
        return (scattered.double() / len(points)).lerp(directions, shrinkage)

    solved, residuals, directions = torch.zeros_like(means), means, means
    for _ in range(MOST_STEPS):
        if residuals.norm() <= TOLERANCE * means.norm():
            return means, solved
        # Orthonormal directions keep the curvature invertible, though the means of centred points are dependent.
        directions = torch.linalg.qr(directions.T).Q.T
        products = times_covariance(directions)
        inverse_curvature = torch.linalg.inv(directions @ products.T)
        steps = residuals @ directions.T @ inverse_curvature
        solved, residuals = solved + steps @ directions, residuals - steps @ products
        directions = residuals - residuals @ products.T @ inverse_curvature @ directions
    raise ArithmeticError("Conjugate gradients did not converge.")


def _factor(rows: Tensor, scale: float, ridge: float, dtype: torch.dtype) -> Tensor:
    """The Cholesky factor of scale·rowsᵀ·rows + ridge·I, in the lower triangle."""
    matrix = _product(rows, dtype) if rows.is_cuda else _remembered_product(rows, dtype)
    matrix.mul_(scale).diagonal().add_(ridge)
    # SciPy's could work in place, but its threads spin at so many barriers that a busy core slows it tenfold.
    return torch.linalg.cholesky(matrix)


def _remembered_product(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """A copy of `_product`, which a sweep over the head's settings needs for the same folds in every job."""
    # A random combination of the rows tells matrices apart far sooner than a hash of them would.
    weights = np.random.default_rng(0).standard_normal(len(rows), np.float32)
    key = (weights @ rows.numpy()).tobytes(), len(rows), dtype
    if key in _products:
        return _products[key].clone()
    product = _product(rows, dtype)
    if product.nbytes <= REMEMBERED_BYTES:
        _products[key] = product.clone()
        while sum(kept.nbytes for kept in _products.values()) > REMEMBERED_BYTES:
            del _products[next(iter(_products))]
    return product


def _product(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """rowsᵀ·rows, at least in the lower triangle."""
    product = rows.new_zeros(rows.shape[1], rows.shape[1], dtype=dtype)
    chunks = (chunk.to(dtype) for chunk in rows.split(CHUNK))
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
