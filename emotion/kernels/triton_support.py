"""Whether Triton can build and launch kernels on this host."""

import importlib.util
import os
import shutil
import subprocess
import sysconfig
from functools import cache

import torch

from emotion.devices import say_once

#: The oldest card for which the kernels are known to compile: the T4.
LEAST_CAPABILITY = (7, 5)


@cache
def triton_works(device: torch.device) -> bool:
    """If not, this says why, and the caller runs its kernel on the CPU."""
    problem = _installation_problem() or _device_problem(device)
    if problem:
        say_once(f"Reservoirs and the cochlea run on the CPU, and the rest on the GPU, because {problem}.")
    return not problem


def _installation_problem() -> str | None:
    """Triton builds its launcher from C. This asks the same compiler first, as Triton would let it print its errors."""
    if importlib.util.find_spec("triton") is None:
        return "Triton is not installed"
    compiler = shutil.which(os.environ["CC"]) if "CC" in os.environ else shutil.which("gcc") or shutil.which("clang")
    if compiler is None:
        return "Triton needs a C compiler: install gcc, or name one in CC"
    words = [compiler, "-E", "-x", "c", f"-I{sysconfig.get_path('include', 'posix_prefix')}", "-"]
    if subprocess.run(words, input=b"#include <Python.h>\n", capture_output=True).returncode:
        return "Triton needs Python.h and the C library's headers: install python3-dev, or your system's equivalent"
    return None


def _device_problem(device: torch.device) -> str | None:
    if torch.cuda.get_device_capability(device) < LEAST_CAPABILITY:
        return f"the {torch.cuda.get_device_name(device)} is too old for their Triton kernels"
    try:
        from triton.runtime import driver

        driver.active.get_current_target()
    except Exception as error:  # Triton raises assertions, and whatever its build and its loader raise.
        reason = str(error).strip().partition("\n")[0]
        return f"Triton does not start ({type(error).__name__}: {reason})"
    return None
