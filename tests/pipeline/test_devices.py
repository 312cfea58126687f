"""The whole pipeline on each device. Nothing here needs Hydra or a decoder."""

from contextlib import contextmanager

import pytest
import torch

from emotion.data.voice import Voice, speak
from emotion.models.base import Examples
from emotion.pipeline.pipeline import Pipeline
from emotion.ragged import pad

FRONT_ENDS = ["acoustic", "rasta_plp", "mfcc", "lyon"]
TARGETS = torch.arange(8) % 2


def build(frontend, model="meslin"):
    return Pipeline(labels=["low", "high"], frontend={"kind": frontend}, model={"kind": model, "units": 16})


def clips(device, first_seed=0):
    voices = [Voice(pitch=110, brightness=300), Voice(pitch=200, brightness=1500)]
    sounds = [speak(voices[target], 0.3 + index / 50, first_seed + index) for index, target in enumerate(TARGETS)]
    return pad([torch.from_numpy(sound).to(device) for sound in sounds])


def fit(pipeline, device):
    embeddings, steps = pipeline.to(device).encode(*pipeline.trim(*clips(device)))
    examples = Examples(list(embeddings.cpu()), steps.cpu(), TARGETS, torch.arange(8))
    list(pipeline.model.fit(examples))
    return pipeline


@contextmanager
def never_waiting(device):
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if device.type == "cuda":
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("frontend", FRONT_ENDS)
@torch.no_grad()
def test_a_head_fitted_on_one_device_answers_alike_on_another(frontend, device):
    cpu = torch.device("cpu")
    fitted, restored = fit(build(frontend), device), build(frontend)
    restored.load_state_dict(fitted.state_dict())
    assert restored(*clips(cpu)).argmax(1).tolist() == TARGETS.tolist()
    expected = fit(build(frontend), cpu)(*clips(cpu, 100))
    torch.testing.assert_close(fitted(*clips(device, 100)).cpu(), expected, atol=1e-2, rtol=0)
    torch.testing.assert_close(restored(*clips(cpu, 100)), expected, atol=1e-2, rtol=0)


@pytest.mark.parametrize("model", ["meslin", "lstm"])
@pytest.mark.parametrize("frontend", FRONT_ENDS)
@torch.no_grad()
def test_the_host_never_waits_for_the_device(frontend, model, device):
    # In the CPU's turn `meta` stands in for a GPU: it raises where a value is read or a tensor is left on the host.
    target = torch.device("meta") if device.type == "cpu" else device
    pipeline, batch = build(frontend, model).to(target), [tensor.to(target) for tensor in clips("cpu")]
    pipeline(*batch)  # Compiles the kernels.
    with never_waiting(target):
        assert pipeline(*batch).shape == (8, 2)
