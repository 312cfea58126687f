"""The support vector machine baseline: fitted by scikit-learn, and evaluated from its arrays."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from emotion.errors import InputError, require, require_range
from emotion.models.base import MODELS, Priors, Task
from emotion.models.baselines.frames import FrameClassifier
from emotion.models.size import require_weights

if TYPE_CHECKING:
    from sklearn.svm import NuSVC


@MODELS.register("svm")
class SVM(FrameClassifier):
    """A ν-SVM with the kernel exp(−γ·|x − y|²) for each pair of classes. A frame votes for the class with most wins."""

    growing = ("vectors", "squared_norms", "coefficients")
    vectors: Tensor
    squared_norms: Tensor
    coefficients: Tensor
    intercepts: Tensor
    pairs: Tensor

    def __init__(
        self,
        task: Task,
        *,
        nu: float = 0.5,
        gamma: float = 0.1,
        tolerance: float = 1e-3,
        frames: int = 8_000,
        priors: Priors = "equal",
    ) -> None:
        super().__init__(task, frames, priors)
        require_range("model.nu", nu, 0.001, 0.999)
        require_range("model.gamma", gamma, 1e-9)
        require_range("model.tolerance", tolerance, 1e-6)
        require_weights(task.classes**2, f"An SVM of {task.classes:,} classes")
        self.nu, self.gamma, self.tolerance = nu, gamma, tolerance
        self.register_buffer("pairs", torch.triu_indices(task.classes, task.classes, offset=1), persistent=False)
        self.register_buffer("vectors", torch.zeros(1, task.width))
        self.register_buffer("squared_norms", torch.zeros(1))
        self.register_buffer("coefficients", torch.zeros(1, self.pairs.shape[1]))
        self.register_buffer("intercepts", torch.zeros(self.pairs.shape[1]))

    def learn(self, frames: Tensor, targets: Tensor, generator: torch.Generator) -> Iterator[dict[str, float]]:
        from sklearn.svm import NuSVC

        counts = targets.unique(return_counts=True)[1]
        if len(counts) > 1:  # One class alone needs no boundary.
            largest_nu = float(2 * counts.min() / (counts.min() + counts.max()))
            require(
                self.nu < largest_nu,
                f"model.nu={self.nu} is infeasible for classes of such unequal sizes. "
                f"Set it below {largest_nu:.2g}, or set model.priors=equal.",
            )
            machine = NuSVC(nu=self.nu, gamma=self.gamma, tol=self.tolerance)
            try:
                machine.fit(frames.cpu().numpy(), targets.cpu().numpy())
            except ValueError as error:
                raise InputError(
                    "The SVM found no margin between two of the classes. Raise model.nu or model.gamma."
                ) from error
            self._adopt(machine)
        yield {"support_vectors": len(self.vectors)}

    def score(self, frames: Tensor) -> Tensor:
        squared_norms = frames.square().sum(1, keepdim=True) + self.squared_norms
        kernel = squared_norms.addmm_(frames, self.vectors.T, alpha=2 * self.gamma, beta=-self.gamma)
        # Far smaller values would be denormal, and slow.
        margins = kernel.clamp_(min=-60).exp_() @ self.coefficients + self.intercepts
        first, second = self.pairs
        contested = self.seen[first] & self.seen[second]
        first_wins, second_wins = ((margins > 0) & contested).float(), ((margins <= 0) & contested).float()
        return self.votes((first_wins @ self.votes(first) + second_wins @ self.votes(second)).argmax(1))

    def _adopt(self, machine: "NuSVC") -> None:
        """Spread scikit-learn's coefficients, [other classes, vectors], over one column for each pair of classes."""
        device = self.seen.device
        packed, intercepts = (torch.tensor(array).float() for array in (machine.dual_coef_, machine.intercept_))
        if len(machine.classes_) == 2:  # scikit-learn turns the signs round for two classes.
            packed, intercepts = -packed, -intercepts
        owners = torch.arange(len(machine.classes_)).repeat_interleave(torch.tensor(machine.n_support_))
        first, second = torch.triu_indices(len(machine.classes_), len(machine.classes_), offset=1)
        coefficients = packed[second - 1] * (owners == first[:, None]) + packed[first] * (owners == second[:, None])

        contested = self.seen[self.pairs].all(0)
        self.vectors = torch.tensor(machine.support_vectors_, dtype=torch.float32, device=device)
        self.squared_norms = self.vectors.square().sum(1)
        self.coefficients = torch.zeros(len(owners), len(contested), device=device)
        self.coefficients[:, contested] = coefficients.T.to(device)
        self.intercepts[contested] = intercepts.to(device)
