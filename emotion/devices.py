"""Whether CUDA can be used, and if not, why."""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch

from emotion.errors import InputError, require


@cache
def cuda_problem() -> str | None:
    """Why a GPU that is present cannot be used. None if it can, or if there is no GPU.

    This starts the driver but creates no context, so it takes no GPU's memory.
    """
    if not torch.backends.cuda.is_built():
        present = shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
        return f"PyTorch {torch.__version__} was built without CUDA" if present else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # NVML counts cards with any driver. CUDA's own count warns of a failing driver, once a process.
        cards = max(torch.cuda.device_count(), torch._C._cuda_getDeviceCount())
        if not cards and not any("CUDA initialization" in str(warning.message) for warning in caught):
            return None
        try:
            torch.cuda.init()
        except RuntimeError as error:
            return _driver_problem(str(error))
    return _card_problem() if torch.version.cuda else None


def cuda_works() -> bool:
    """Whether tensors can be computed on a GPU. Once Lightning is imported, `is_available` only counts cards."""
    return cuda_problem() is None and torch.cuda.is_available()


def require_cuda() -> None:
    """Raise an `InputError` with the cause unless CUDA works."""
    if not cuda_works():
        raise InputError(f"CUDA cannot be used: {cuda_problem() or 'no GPU was found'}.")


def choose_accelerator(wanted: str) -> str:
    """Lightning's accelerator for the setting `wanted`.

    `auto` never picks Apple's GPUs, which lack the float64 that filters and mixtures need.
    """
    problem = cuda_problem()
    if problem and not torch.cuda.is_initialized():
        # Even on the CPU, Lightning saves the random state of every visible card, which a failing driver cannot give.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if wanted in ("cuda", "gpu"):
        require_cuda()
        return "cuda"
    if wanted != "auto":
        return wanted
    if problem:
        say_once(f"Using the CPU, because {problem}.")
    return "cuda" if cuda_works() else "cpu"


def usable_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"There is no device {name!r}. Choose cpu, cuda, cuda:1, ...") from None
    require(device.type in ("cpu", "cuda"), f"The device '{device}' is not supported. Choose cpu, cuda, cuda:1, ...")
    if device.type == "cuda":
        require(not cuda_problem(), f"The device '{name}' cannot be used, because {cuda_problem()}.")
        count = torch.cuda.device_count()
        require(0 <= (device.index or 0) < count, f"There is no device '{name}': PyTorch finds {count} CUDA GPUs here.")
    return device


def device_name(device: torch.device | str) -> str:
    """`cpu`, or the GPU's name."""
    device = torch.device(device)
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


@contextmanager
def gpu_memory_errors() -> Iterator[None]:
    """Turn a full GPU into a message."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory. Stop other programs on it, lower batch_seconds (encoding) or "
            "batch_size (training), or use the CPU (trainer.accelerator=cpu; to predict, --device cpu)."
        ) from error


@cache
def say_once(line: str) -> None:
    """Print a line to standard error, unless this process has already printed it."""
    print(line, file=sys.stderr)


def _driver_problem(message: str) -> str:
    if found := re.search(r"too old \(found version (\d+)\)", message):
        major, rest = divmod(int(found[1]), 1000)
        return (
            f"the NVIDIA driver supports CUDA {major}.{rest // 10} and this PyTorch needs {torch.version.cuda}: "
            f"update the driver, or install torch and torchaudio built for CUDA {major}"
        )
    return f"the GPU's driver does not start ({' '.join(message.split()).rstrip('.')})"


def _card_problem() -> str | None:
    cards = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    built = torch.cuda.get_arch_list()
    if not built or any(_has_kernels(built, card.major, card.minor) for card in cards):
        return None
    return (
        f"this PyTorch has no kernels for the {cards[0].name} (sm_{cards[0].major}{cards[0].minor}): "
        "install torch and torchaudio built for a version of CUDA that supports it"
    )


def _has_kernels(built: Sequence[str], major: int, minor: int) -> bool:
    """Whether PyTorch was built for this card.

    Machine code (`sm_86`) runs on later cards of its own generation, and PTX (`compute_86`) on all later cards.
    """
    return any(
        (int(first), int(second)) <= (major, minor) and (form == "compute" or int(first) == major)
        for form, first, second in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(built))
    )
