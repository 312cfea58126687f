"""RASTA-PLP against spafe's `rplp` on one thread: a clip / a corpus / a long recording. spafe's values differ."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from spafe.features.rplp import rplp
from torch import Tensor

from benchmarks.harness import Row, threads
from benchmarks.survey import RATES, in_batches, on_each, race_sizes, workloads
from emotion.frontends.rasta_plp import RastaPLP, band_centres
from emotion.frontends.spectra import fft_size


def with_noise(clip: Tensor) -> np.ndarray:
    """spafe fails on a frame of digital silence."""
    return (clip + 1e-5 * torch.randn(len(clip), generator=torch.Generator().manual_seed(0))).numpy()


def run() -> Iterator[Row]:
    with threads(1):
        for rate in RATES:
            bands = len(band_centres(rate))
            ours = RastaPLP(rate, order=min(20, bands - 1))
            peer = partial(rplp, fs=rate, order=ours.order + 1, nfilts=bands, nfft=fft_size(ours.shortest))
            what = f"RASTA-PLP against spafe, {rate:,} Hz"
            yield race_sizes(what, workloads(rate), in_batches(ours, rate), on_each(peer, with_noise), rounds=2)
