"""Check Triton kernels without a GPU: run them in the interpreter, and compile them for one."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ARCHITECTURES = (80, 90)

needs_triton = pytest.mark.skipif(sys.platform != "linux", reason="PyTorch brings Triton only on Linux")


def interpret(check):
    """Call a module-level function in a process where Triton's kernels take CPU tensors. Fail if it does.

    The interpreter must be chosen before Triton is imported, hence the process. Starting it costs seconds.
    """
    selection = [f"{check.__code__.co_filename}::{check.__name__}", "-o", f"python_functions={check.__name__}"]
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *selection],
        cwd=ROOT,
        env={**os.environ, "TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


@dataclass(frozen=True)
class Compiled:
    registers: int
    #: Bytes of a thread's local memory, where registers spill to.
    spilled: int
    ptx: str


def compile_for(architecture, kernel, types, folder, *, num_warps, **constants):
    """Compile down to machine code. `types` maps each argument that is no constant to, say, "*fp32" or "i32"."""
    import triton
    from triton.backends.compiler import GPUTarget

    signature = {name: "constexpr" if name in constants else types[name] for name in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), {"num_warps": num_warps})
    binary = folder / "kernel.cubin"
    binary.write_bytes(compiled.asm["cubin"])
    report = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", binary], text=True)
    usage = {name: int(amount) for name, amount in re.findall(r"(REG|STACK|LOCAL):(\d+)", report)}
    return Compiled(usage["REG"], usage["STACK"] + usage["LOCAL"], compiled.asm["ptx"])
