"""The kernels' CUDA bodies on hosts where Triton cannot run. They are called directly, so CPU tensors serve too."""

import shutil
import sys
import sysconfig

import pytest
import torch
from torch.profiler import profile

from emotion.devices import say_once
from emotion.frontends.lyon import Lyon
from emotion.kernels import cochlea, reservoir, reservoir_gru
from emotion.kernels.triton_support import _installation_problem, triton_works
from emotion.models.meslin.single_reservoir import default_bank
from tests.kernels.reservoir_reference import plain_embeddings
from tests.kernels.triton_checks import needs_triton


@pytest.fixture(autouse=True)
def _unasked():
    triton_works.cache_clear()
    say_once.cache_clear()
    yield
    triton_works.cache_clear()


@needs_triton
@pytest.mark.parametrize("lacking", ["not installed", "C compiler", "Python.h", "too old", "does not start"])
def test_both_kernels_run_without_triton_after_one_line(lacking, device, monkeypatch, tmp_path, capfd):
    if lacking == "not installed":
        monkeypatch.setitem(sys.modules, "triton", None)
    elif lacking == "C compiler":
        monkeypatch.setenv("CC", str(tmp_path / "cc"))
    elif lacking == "Python.h" and shutil.which("gcc"):
        monkeypatch.setattr(sysconfig, "get_path", lambda *_: tmp_path)
    elif _installation_problem():
        pytest.skip("needs a C compiler and Python.h")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0) if lacking == "too old" else (9, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "V100")
    if lacking == "does not start":
        monkeypatch.setitem(sys.modules, "triton.runtime", None)

    weights = default_bank([(0, 1)], units=8).to(device).weights
    features, frames = torch.randn(2, 9, 2, device=device), torch.tensor([9, 4], device=device)
    embeddings = reservoir._on_cuda(features, frames, weights, 0, False, features.new_ones(2, 9, 4))
    torch.testing.assert_close(embeddings, plain_embeddings(features, [9, 4], weights), atol=1e-5, rtol=0)

    batch = torch.randn(1, 800), torch.tensor([800])
    expected, _ = Lyon()(*batch)
    monkeypatch.setattr("emotion.frontends.lyon.cochleagram", cochlea._on_cuda)
    heard, _ = Lyon().to(device)(*(tensor.to(device) for tensor in batch))
    torch.testing.assert_close(heard, expected.to(device), atol=0, rtol=1e-4)

    (line,) = capfd.readouterr().err.splitlines()
    assert lacking in line


@pytest.mark.parametrize("leak_rates", [[1], [1, 0.3, 0.08]])
def test_the_working_width_bounds_what_the_gru_form_holds(leak_rates, monkeypatch):
    monkeypatch.setattr(reservoir, "MOST_TRITON_UNITS", 16)
    monkeypatch.setattr(reservoir_gru, "UNITS_AT_ONCE", 128)
    bank = default_bank([(0, 1, 2)], units=32, leak_rates=leak_rates)
    features, frames, views = torch.randn(100, 10, 3), torch.full((100,), 10), torch.ones(100, 10, 4)
    with profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as trace:
        reservoir._on_cuda(features, frames, bank.weights, 0, False, views)
    changes = [event for event in trace.profiler.kineto_results.events() if event.name() == "[memory]"]
    held = torch.tensor([event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns())]).cumsum(0)
    assert 0.7 * bank.working_width < held.max() / 4 / frames.sum() <= bank.working_width
    assert default_bank([(0, 1, 2)], units=16).working_width < 16
