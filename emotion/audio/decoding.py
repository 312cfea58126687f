"""Decodes a container's sound track, whole or between two times."""

import itertools
import math
from collections.abc import Generator, Iterable, Iterator

import av
import numpy as np
from av.container import InputContainer

from emotion.audio.channels import Block
from emotion.audio.clock import on_grid, with_gaps, zero_time
from emotion.audio.headers import CUT_OFF
from emotion.audio.opening import sound_track
from emotion.pcm import Fault, checked_rate, frame_samples

#: Samples handled at a time. NumPy calls on each of a codec's small frames would cost more than the decoding.
BLOCK = 1 << 17
#: A cut would decode half of a block in vain.
_CUT_BLOCK = 1 << 13

_FORMATS_OF_EXACT_LENGTH = {"flac", "nistsphere"}
#: A seek finds an exact sample in these, and in plain PCM. Anything else is decoded from its beginning.
_FORMATS_OF_EXACT_SEEKS = {"flac", "matroska", "mov", "mp3", "ogg"}
_PCM_FORMATS = {"aiff", "au", "caf", "nistsphere", "w64", "wav"}
#: These store no timestamps, and FFmpeg's estimates say no more than the number of samples does.
_FORMATS_WITHOUT_TIMES = {*_PCM_FORMATS, "aac"}
#: Seconds decoded ahead of a cut, for codecs whose frames depend on earlier ones.
_RUN_UP = 0.5
#: Ogg has one timestamp for a page of about a second, so a gap within the first page after a seek is misplaced.
_OGG_RUN_UP = 2.5
#: Seconds by which a cut or a header may pass the end of the audio, as a rounded time does.
_END_SLACK = 0.05
#: Failures in a row to find the next packet, after which the file is taken to have ended.
_MOST_RETRIES = 100

#: A block, after the number of samples at its rate that lie between 0:00 and its first.
Placed = tuple[int, int, np.ndarray]


def whole(container: InputContainer, block_size: int = BLOCK) -> Iterator[Block]:
    seconds = 0.0
    for position, rate, block in _blocks_from(container, 0, block_size):
        seconds = (position + block.shape[1]) / rate
        yield rate, block
    _check_length(container, seconds)


def cut(container: InputContainer, start: float, end: float | None, may_seek: bool) -> Iterator[Block]:
    """The samples that the cut would hold as a file of its own."""
    span = f"the cut from {start:g} s to {'the end' if end is None else f'{end:g} s'}"
    if not 0 <= start < (math.inf if end is None else end):
        raise Fault(f"{span} does not run forwards from 0 s or later")
    outside = f"{span} lies outside the file"
    # No recording is as long as this, and seeks overflow beyond it.
    if max(start, end or 0) > 1e7:
        raise Fault(outside)
    seconds, begun = 0.0, False
    for position, rate, block in _blocks_from(container, start if may_seek else 0, _CUT_BLOCK):
        first = round(start * rate) - position
        last = None if end is None else max(round(end * rate) - position, 0)
        if first < block.shape[1]:
            begun = True
            yield rate, block[:, max(first, 0) : last]
        if last is not None and last <= block.shape[1]:
            return
        seconds = (position + block.shape[1]) / rate
    if not begun:
        raise Fault(outside)
    _check_length(container, seconds)
    if end is not None and end > seconds + _END_SLACK:
        raise Fault(f"{span} ends after the file, which lasts {seconds:.1f} s")


def _check_length(container: InputContainer, seconds: float) -> None:
    if seconds + _END_SLACK < (_stated_seconds(container) or 0):
        raise Fault(CUT_OFF)


def _stated_seconds(container: InputContainer) -> float | None:
    """The length in the header, for the formats in which it is exact."""
    stream = sound_track(container)
    is_exact = _kind(container) in _FORMATS_OF_EXACT_LENGTH
    return stream.duration / stream.codec_context.sample_rate if is_exact and stream.duration else None


def _kind(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def _blocks_from(container: InputContainer, seconds: float, size: int) -> Iterator[Placed]:
    """The sound from that time or earlier, with silence in its gaps."""
    frames = _frames(container)
    if (first := next(frames, None)) is None:
        return
    zero = due = zero_time(container, first)
    time = first.time or 0.0
    if (target := _seek_target(container, first, zero + seconds)) is not None:
        second = time + first.samples / first.sample_rate
        frames.close()
        container.seek(target, stream=sound_track(container))
        frames = _frames(container, after_seek=True)
        if (first := next(frames, None)) is None:
            return
        if first.time is None:
            raise Fault("has no timestamps by which to find a cut")
        # The opening frame may be a short one.
        time = second + on_grid(first.time - second, first)
        due = min(time, zero + seconds)
    every = itertools.chain([first], frames)
    if _kind(container) in _FORMATS_WITHOUT_TIMES:
        yield from _blocks(zip(itertools.repeat(0.0), every), time - zero, size)
    else:
        yield from _blocks(with_gaps(every, due), due - zero, size)


def _seek_target(container: InputContainer, opening: av.AudioFrame, time: float) -> int | None:
    """The timestamp from which to decode for the sound at this time, or None to go on from the opening frame."""
    stream, kind = sound_track(container), _kind(container)
    is_pcm = stream.codec_context.name.startswith("pcm_")
    seekable = kind in _FORMATS_OF_EXACT_SEEKS or (kind in _PCM_FORMATS and is_pcm)
    time = min(time, _stated_seconds(container) or math.inf)
    time -= _OGG_RUN_UP if kind == "ogg" else _RUN_UP
    if not seekable or not stream.time_base or opening.time is None or time <= opening.time:
        return None
    return int(time / stream.time_base)


def _frames(container: InputContainer, after_seek: bool = False) -> Generator[av.AudioFrame, None, None]:
    """The decoded frames. Like a player, this skips damaged packets and the tags between an MP3 file's frames."""
    decoder = sound_track(container).codec_context
    good, bad, is_mp3 = 0, 0, decoder.name.startswith("mp3")
    for packet in _packets(container, after_seek):
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            bad += 1
            continue
        good += bool(frames)
        for frame in frames:
            if is_mp3:
                # Where the rate changes, the first frame still bears the old one.
                frame.sample_rate = decoder.sample_rate
            if frame.samples:
                yield frame
    if bad > good and not after_seek:
        raise Fault("damaged or encrypted: most of its audio cannot be decoded")


def _packets(container: InputContainer, begun: bool) -> Iterator[av.Packet]:
    failures = 0
    while failures < _MOST_RETRIES:
        try:
            for packet in container.demux(sound_track(container)):
                begun, failures = True, 0
                yield packet
            return
        except av.FFmpegError as error:
            if not begun:
                raise
            if not isinstance(error, av.InvalidDataError):
                raise Fault("damaged, or joined from parts of different kinds") from error
            failures += 1


def _blocks(frames: Iterable[tuple[float, av.AudioFrame]], seconds: float, size: int) -> Iterator[Placed]:
    """Frames that begin at this time, and their gaps, as blocks of about `size` samples."""
    for (rate, format, _), run in itertools.groupby(frames, _form):
        if format.startswith("s64"):
            raise Fault("its samples are 64-bit integers, whose full scale is unknown: save it as 16-bit or float")
        position, surplus = round(seconds * checked_rate(rate)), 0
        for gap, block in _joined(run, size):
            missing = round(gap * rate) - surplus
            for done in range(0, missing, BLOCK):
                shape = len(block), min(BLOCK, missing - done)
                yield position + done, rate, np.broadcast_to(block.dtype.type(128 * (block.dtype.kind == "u")), shape)
            position += max(missing, 0)
            surplus = max(-missing - block.shape[1], 0)
            block = block[:, max(-missing, 0) :]
            yield position, rate, block
            position += block.shape[1]
        seconds = position / rate


def _form(item: tuple[float, av.AudioFrame]) -> tuple[int, str, av.AudioLayout]:
    _, frame = item
    return frame.sample_rate, frame.format.name, frame.layout


def _joined(frames: Iterable[tuple[float, av.AudioFrame]], size: int) -> Iterator[tuple[float, np.ndarray]]:
    """Arrays [channels, samples] that end at a gap or once they hold `size` samples, each with the gap before it."""
    queue, before = av.AudioFifo(), 0.0

    def drained() -> Iterator[tuple[float, np.ndarray]]:
        if (block := queue.read()) is not None:
            yield before, frame_samples(block)

    for gap, frame in frames:
        if gap:
            yield from drained()
            before = gap
        frame.pts = None
        queue.write(frame)
        if queue.samples >= size:
            yield from drained()
            before = 0.0
    yield from drained()
