"""Hosts whose GPU cannot be used."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from emotion import devices
from emotion.errors import InputError

MODEL = Path(__file__).parent / "inference" / "format_1" / "meslin_acoustic.safetensors"
#: One card, under a driver for CUDA 11.4. The file serves as both of the driver's libraries.
OLD_DRIVER = """
enum { SUCCESS };
int cuInit(unsigned flags) { return SUCCESS; }
int cuDriverGetVersion(int *version) { *version = 11040; return SUCCESS; }
int nvmlInit(void) { return SUCCESS; }
int nvmlInit_v2(void) { return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *cards) { *cards = 1; return SUCCESS; }
"""
ON_OLD_DRIVER = """
import json, sys
import lightning, torch
from lightning.pytorch.utilities.seed import isolate_rng
import emotion
from emotion import cli, devices
from emotion.errors import InputError

def refusal(call, *arguments):
    try:
        call(*arguments)
    except (InputError, SystemExit) as error:
        return str(error)

model = sys.argv[1]
seen = {"fooled": torch.cuda.is_available(), "works": devices.cuda_works()}
sys.argv[1:] = ["predict", model, model, "--device", "cuda"]
seen["refusals"] = [refusal(emotion.load, model, "cuda"), refusal(cli.main), refusal(devices.choose_accelerator, "gpu")]
seen["chosen"] = [devices.choose_accelerator(wanted) for wanted in ("cpu", "auto", "auto")]
with isolate_rng():
    torch.ones(1, requires_grad=True).backward()
words = "data.speakers=2", "data.clips=2", "data.seconds=0.5", "model=lstm", "trainer.max_epochs=1", "cache_dir=cache"
seen["device"] = emotion.train(*words).metrics["device"]
print(json.dumps(seen))
"""


@pytest.fixture
def old_driver(tmp_path):
    """The environment of a process that finds a driver too old for any supported PyTorch."""
    if not (shutil.which("cc") and torch.version.cuda and sys.platform == "linux"):
        pytest.skip("needs Linux, a C compiler and a PyTorch built for CUDA")
    for library in "libcuda.so.1", "libnvidia-ml.so.1":
        words = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / library]
        subprocess.run(words, input=OLD_DRIVER, text=True, check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0"}


def test_an_old_driver_is_named_and_the_cpu_still_works(old_driver, tmp_path):
    pytest.importorskip("hydra")
    words = [sys.executable, "-c", ON_OLD_DRIVER, MODEL]
    done = subprocess.run(words, env=old_driver, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (seen["fooled"], seen["works"], seen["chosen"]) == (True, False, ["cpu"] * 3)
    assert seen["device"] == "cpu"
    assert all("driver supports CUDA 11.4" in message for message in seen["refusals"])
    (line,) = done.stderr.splitlines()
    assert line.startswith("Using the CPU, because the NVIDIA driver supports CUDA 11.4")


@pytest.fixture
def host(monkeypatch):
    """Pretends that a PyTorch with kernels for these architectures finds a working driver and these cards."""

    def pretend(built, *cards):
        properties = [SimpleNamespace(name="Card", major=major, minor=minor) for major, minor in cards]
        answers = {"device_count": len(cards), "is_available": bool(cards), "is_initialized": True, "init": None}
        for name, answer in (answers | {"get_arch_list": built.split()}).items():
            monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
        monkeypatch.setattr(torch.cuda, "get_device_properties", properties.__getitem__)
        monkeypatch.setattr(torch._C, "_cuda_getDeviceCount", properties.__len__, raising=False)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: bool(built))
        monkeypatch.setattr(torch.version, "cuda", "13.0" if built else None)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
        devices.cuda_problem.cache_clear()
        devices.say_once.cache_clear()

    yield pretend
    devices.cuda_problem.cache_clear()


@pytest.mark.parametrize(
    ("built", "card", "chosen"),
    [
        ("sm_75 sm_86 sm_120 compute_120", (7, 0), "cpu"),
        ("sm_75 sm_86 sm_120 compute_120", (8, 9), "cuda"),
        ("sm_75 sm_86 sm_120 compute_120", (8, 0), "cpu"),
        ("sm_75 sm_86 sm_120 compute_120", (13, 0), "cuda"),
        ("sm_60 sm_90a", (12, 0), "cpu"),
        ("sm_60 sm_90a", (6, 1), "cuda"),
    ],
)
def test_a_card_needs_kernels_that_run_on_it(host, capsys, built, card, chosen):
    host(built, card)
    assert devices.choose_accelerator("auto") == chosen
    assert ("no kernels for the Card" in capsys.readouterr().err) == (chosen == "cpu")


def test_a_machine_without_a_gpu_hears_nothing_unless_it_asks_for_one(host, capsys):
    host("sm_90")
    assert (devices.choose_accelerator("auto"), devices.cuda_problem(), capsys.readouterr().err) == ("cpu", None, "")
    assert devices.device_name(torch.device("cpu")) == "cpu"
    with pytest.raises(InputError, match="no GPU was found"):
        devices.choose_accelerator("cuda")


def test_a_pytorch_without_cuda_is_named_where_a_driver_is_installed(host, monkeypatch):
    host("")
    monkeypatch.setattr(shutil, "which", lambda name: f"/usr/bin/{name}")
    assert "built without CUDA" in devices.cuda_problem()
