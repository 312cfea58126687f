"""Streams utterances to a device, and there through augmentation and the pipeline's frozen prefix."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion.data.background import parallel_map, read_ahead
from emotion.data.batching import stream_batches
from emotion.inference.cutting import Cutter
from emotion.inference.lengths import Lengths
from emotion.inference.speech import LIKELY, POSSIBLE
from emotion.pipeline.pipeline import Parts, Pipeline
from emotion.ragged import pad
from emotion.training.augmentation import Augmentation
from emotion.training.cache import Encoded, Piece

CUT_AHEAD = 8


@dataclass(frozen=True)
class Preprocessing:
    """How utterances are cut and copied before the pipeline."""

    augmentation: Augmentation = field(default_factory=Augmentation)
    lengths: Lengths = field(default_factory=Lengths)
    #: Whether long recordings are cut to their speech, or to any sound. None: to their speech if they have any.
    speech: bool | None = None

    @property
    def fingerprint(self) -> str:
        return f"{self.augmentation.fingerprint} {self.lengths} {self.speech}"

    def cut(self, samples: np.ndarray, pipeline: Pipeline) -> list[np.ndarray]:
        if not pipeline.takes_audio:
            return [samples]
        frontend = pipeline.frontend
        cutter = Cutter(self.lengths, frontend.sample_rate, frontend.shortest, self.speech is not False)
        return cutter.cut(samples, LIKELY if self.speech is None else POSSIBLE)


class Decoded(NamedTuple):
    utterance: int
    #: Seeds its copies.
    seed: int
    samples: np.ndarray


class Cut(NamedTuple):
    """Piece `number` of the `pieces` of an utterance."""

    source: Decoded
    number: int
    pieces: int
    samples: Tensor


class Result(NamedTuple):
    """A batch's encodings, with the number of each one's copy. From a GPU they are valid once `arrived` has passed."""

    cuts: Sequence[Cut]
    copies: list[tuple[int, Parts]]
    arrived: torch.cuda.Event | None = None


def encode(
    decoded: Iterable[Decoded],
    pipeline: Pipeline,
    preprocessing: Preprocessing,
    device: torch.device,
    batch_seconds: float,
) -> Iterator[tuple[int, Encoded]]:
    """Each utterance's encoding, in any order. The pipeline must be on the device."""

    def cut(source: Decoded) -> list[Cut]:
        pieces = preprocessing.cut(source.samples, pipeline)
        return [Cut(source, number, len(pieces), torch.from_numpy(piece)) for number, piece in enumerate(pieces)]

    cuts = chain.from_iterable(read_ahead(cut, decoded, CUT_AHEAD))
    batches = stream_batches(cuts, lambda cut: len(cut.samples), batch_seconds * pipeline.frontend.sample_rate)
    if device.type == "cpu":
        results = parallel_map(lambda batch: _encode_batch(batch, *_padded(batch), pipeline, preprocessing), batches)
    else:
        pinned = read_ahead(lambda batch: (batch, [each.pin_memory() for each in _padded(batch)]), batches, depth=1)
        # The next batch is queued before this one is awaited, so the GPU never stands idle.
        queue = partial(
            _queue_on_gpu, pipeline=pipeline, preprocessing=preprocessing, copying=torch.cuda.Stream(device)
        )
        results = read_ahead(_awaited, (queue(*batch) for batch in pinned), depth=1)
    return _by_utterance(results)


def _padded(cuts: Sequence[Cut]) -> tuple[Tensor, Tensor]:
    return pad([cut.samples for cut in cuts])


def _encode_batch(
    cuts: Sequence[Cut], waveforms: Tensor, lengths: Tensor, pipeline: Pipeline, preprocessing: Preprocessing
) -> Result:
    frontend, trimmed = pipeline.frontend, pipeline.trim(waveforms, lengths)
    seeds = [(cut.source.seed, cut.number) for cut in cuts]
    copies = preprocessing.augmentation.copies(trimmed, seeds, frontend.sample_rate, frontend.shortest)
    versions = enumerate(chain([trimmed], (pipeline.trim(*copy) for copy in copies)))
    return Result(
        cuts, [(copy, pipeline.prefix(parts)) for copy, batch in versions for parts in pipeline.parts(*batch)]
    )


@torch.inference_mode()
def _queue_on_gpu(
    cuts: Sequence[Cut],
    pinned: Sequence[Tensor],
    pipeline: Pipeline,
    preprocessing: Preprocessing,
    copying: torch.cuda.Stream,
) -> Result:
    """Queue a batch. It is uploaded on a CUDA stream of its own, while the GPU still computes the batch before."""
    with torch.cuda.stream(copying):
        waveforms, lengths = (tensor.to(copying.device, non_blocking=True) for tensor in pinned)
    computing = torch.cuda.current_stream(copying.device)
    computing.wait_stream(copying)
    waveforms.record_stream(computing)
    lengths.record_stream(computing)
    with torch.cuda.device(copying.device):
        copies = _encode_batch(cuts, waveforms, lengths, pipeline, preprocessing).copies
        on_host = [(copy, Parts(*(each.to("cpu", non_blocking=True) for each in parts))) for copy, parts in copies]
    return Result(cuts, on_host, computing.record_event())


def _awaited(result: Result) -> Result:
    assert result.arrived
    result.arrived.synchronize()
    return result


def _by_utterance(results: Iterable[Result]) -> Iterator[tuple[int, Encoded]]:
    """Gather each utterance's pieces, which may come in different batches."""
    waiting: defaultdict[int, dict[int, list[Encoded]]] = defaultdict(dict)
    for result in results:
        for cut, copies in zip(result.cuts, _by_cut(result), strict=True):
            arrived = waiting[utterance := cut.source.utterance]
            arrived[cut.number] = copies
            if len(arrived) == cut.pieces:
                every = [copy for _, own in sorted(waiting.pop(utterance).items()) for copy in own]
                pieces, frames = [each.pieces[0] for each in every], torch.cat([each.frames for each in every])
                yield utterance, Encoded(pieces, frames, all(own[0].unvoiced for own in arrived.values()))


def _by_cut(result: Result) -> list[list[Encoded]]:
    """For each cut of a batch, an encoding of one piece for each copy."""
    found: list[defaultdict[tuple[int, float, bool], list[Tensor]]] = [defaultdict(list) for _ in result.cuts]
    for copy, (sequences, *columns) in result.copies:
        for sequence, steps, owner, seconds, unvoiced in zip(
            sequences, *(each.tolist() for each in columns), strict=True
        ):
            found[owner][copy, seconds, unvoiced].append(sequence[:steps])
    return [
        [
            Encoded([Piece(copy, seconds, [*map(len, parts)])], torch.cat(parts), unvoiced)
            for (copy, seconds, unvoiced), parts in own.items()
        ]
        for own in found
    ]
