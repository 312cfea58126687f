"""The Triton reservoir against the same reservoirs as cuDNN GRUs, on generated input."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.harness import Row, race
from emotion.frontends.acoustic import Acoustic
from emotion.kernels import reservoir_gru
from emotion.kernels.reservoir_weights import VIEWS
from emotion.models.meslin.reservoir import ReservoirBank
from emotion.models.meslin.single_reservoir import Reservoir, default_bank

FRAMES = 300


def bare_grus(bank: ReservoirBank, features: Tensor) -> Callable[[], object]:
    """cuDNN at its best: one GRU of the same size for each reservoir, built beforehand, with TF32 and no pooling."""
    count, width, units = bank.inputs.shape
    grus = [nn.GRU(width, units, device=features.device) for _ in range(count)]
    sequences = features[..., :width].transpose(0, 1).contiguous()
    return lambda: [gru(sequences)[1] for gru in grus]


def awaited(work: Callable[[], object]) -> Callable[[], None]:
    def finish() -> None:
        work()
        torch.cuda.synchronize()

    return finish


@torch.no_grad()
def against_cudnn(name: str, bank: ReservoirBank, clips: int, device: str = "cuda") -> Row:
    bank.to(device)
    features = torch.randn(clips, FRAMES, bank.columns_read, device=device)
    frames = torch.full((clips,), FRAMES, device=device)
    ours = partial(bank, features, frames)
    expected = reservoir_gru.encode(features, frames, bank.weights, 0, False, features.new_ones(clips, FRAMES, VIEWS))
    torch.testing.assert_close(ours()[0].view_as(expected), expected, atol=1e-4, rtol=0)
    return race(f"{name} against cuDNN, {clips} × 3 s", awaited(ours), awaited(bare_grus(bank, features)), rounds=10)


def run() -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield Row("The Triton reservoir against cuDNN", "skipped: no CUDA device")
        return
    torch.manual_seed(0)
    banks = {"The default bank": default_bank(Acoustic().streams, pooling="mean_deviation")}
    banks |= {f"One reservoir of {units:,} units": Reservoir(units=units).bank for units in (100, 500, 1000)}
    for name, bank in banks.items():
        for clips in 1, 256:
            yield against_cudnn(name, bank, clips)
