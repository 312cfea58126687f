"""The inputs of the survey of speed: one clip, a corpus and one long recording, at three rates."""

from collections.abc import Callable, Iterable
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from benchmarks.harness import Row, best_times, corpus, duration
from emotion.audio import audio_files, decode
from emotion.data.batching import batch_seconds, similar_lengths
from emotion.ragged import pad

RATES = 8000, 16000, 48000
#: Odd lengths, which suit no frame, block or batch.
CLIP_SECONDS, LONG_SECONDS = 2.937, 61.213
#: The corpus is one EmoDB file in so many.
SAMPLING = 8
CODECS = {".wav": "pcm_s16le", ".flac": "flac", ".mp3": "libmp3lame", ".m4a": "aac"}

Job = Callable[[], object]
#: Makes a job ready for some clips. Only the job is timed.
Contender = Callable[[list[Tensor]], Job]


def workloads(sample_rate: int) -> list[list[Tensor]]:
    """The clip, the corpus and the long recording."""
    clips = [torch.from_numpy(decode(path, sample_rate)) for path in audio_files(corpus("emodb"))[::SAMPLING]]
    speech = torch.cat(clips)
    return [[speech[: round(CLIP_SECONDS * sample_rate)]], clips, [speech[: round(LONG_SECONDS * sample_rate)]]]


def batches(clips: list[Tensor], sample_rate: int) -> list[list[Tensor]]:
    """The clips as a run on the CPU groups them."""
    groups = similar_lengths([len(clip) / sample_rate for clip in clips], batch_seconds(torch.device("cpu")))
    return [[clips[index] for index in group] for group in groups]


def in_batches(module: Callable[[Tensor, Tensor], object], sample_rate: int) -> Contender:
    return lambda clips: lambda: [module(*pad(batch)) for batch in batches(clips, sample_rate)]


def on_each(function: Callable[..., object], prepare: Callable[[Tensor], object] = Tensor.numpy) -> Contender:
    def contender(clips: list[Tensor]) -> Job:
        inputs = [prepare(clip) for clip in clips]
        return lambda: [function(each) for each in inputs]

    return contender


def race_sizes(what: str, sizes: list[list[Tensor]], ours: Contender, peer: Contender, rounds: int = 3) -> Row:
    """Each cell reads clip / corpus / long recording. The clip gets five times the rounds."""
    turns = 5 * rounds, rounds, rounds
    times = [best_times(ours(clips), peer(clips), rounds=count) for clips, count in zip(sizes, turns, strict=True)]
    return joint_row(what, times)


def joint_row(what: str, times: Iterable[Iterable[float]]) -> Row:
    """One row for several pairs of our time and the peer's."""
    cells = [(duration(ours), duration(peer), f"{peer / ours:.3g}×") for ours, peer in times]
    return Row(what, *map(" / ".join, zip(*cells, strict=True)))


def write(path: Path, samples: np.ndarray, sample_rate: int, layout: str = "mono") -> Path:
    """A file in the format that its suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate, frame.pts = sample_rate, 0
    options = {"aac_coder": "fast"} if path.suffix == ".m4a" else {}
    with av.open(path, "w") as container:
        stream = container.add_stream(CODECS[path.suffix], sample_rate, options, layout=layout)
        container.mux(stream.encode(frame) + stream.encode(None))
    return path
