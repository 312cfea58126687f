"""RASTA-PLP against spafe's `rplp`, one thread each. Only the speed compares: spafe computes other values."""

from collections.abc import Iterator

import torch
from spafe.features.rplp import rplp
from torch import Tensor

from benchmarks.harness import Row, corpus, race, threads
from emotion.audio import decode
from emotion.frontends.rasta_plp import RastaPLP
from emotion.ragged import pad

SAMPLE_RATE = 16000
BATCH = 16


def against_spafe(what: str, clips: list[Tensor]) -> Row:
    frontend = RastaPLP(SAMPLE_RATE, order=20)
    return race(
        f"RASTA-PLP against spafe, one thread: {what}",
        lambda: [frontend(*pad(clips[first : first + BATCH])) for first in range(0, len(clips), BATCH)],
        lambda: [rplp(clip.numpy(), SAMPLE_RATE, order=21, nfilts=21) for clip in clips],
    )


def run() -> Iterator[Row]:
    clips = [torch.from_numpy(decode(path, SAMPLE_RATE)) for path in sorted(corpus("emodb").rglob("*.wav"))[::4]]
    # spafe fails on a frame of digital silence, so both get a trace of noise.
    generator = torch.Generator().manual_seed(0)
    clips = [clip + 1e-5 * torch.randn(len(clip), generator=generator) for clip in clips]
    speech = torch.cat(clips)
    with threads(1):
        yield against_spafe("every fourth file of EmoDB", sorted(clips, key=len))
        yield against_spafe("one 3 s clip", [speech[: 3 * SAMPLE_RATE]])
        yield against_spafe("one 60 s clip", [speech[: 60 * SAMPLE_RATE]])
