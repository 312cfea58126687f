"""Keeps decoded sound on a player's clock: finds the gaps in its timestamps, and tells them from jitter."""

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Iterator

import av
from av.container import InputContainer

from emotion.audio.opening import sound_track
from emotion.pcm import Fault

#: A frame, its timestamp and its duration, in seconds.
Timed = tuple[av.AudioFrame, float | None, float]

#: Seconds by which sound may stray from its timestamps. A lost packet of 20 ms is more.
TOLERANCE = 0.015
#: Timestamps that stray for this many seconds, or frames, have moved for good. Jitter comes back sooner.
_LASTING_SECONDS, _LASTING_FRAMES = 1.0, 50
#: No drift and no jitter at a file's end is this many seconds large.
_JUMP = 0.1
#: Gaps may add up to this many seconds, plus so many times the sound before them.
_MOST_SILENCE, _SILENCE_PER_SOUND = 3600, 20


def zero_time(container: InputContainer, first: av.AudioFrame) -> float:
    """The timestamp, in seconds, that a player shows as 0:00: that of the track which starts first."""
    played = sound_track(container).index
    starts = [
        float(stream.start_time * stream.time_base)
        for stream in (*container.streams.video, *container.streams.audio)
        if stream.index != played
        and stream.start_time is not None
        and stream.time_base
        and not stream.disposition & av.stream.Disposition.attached_pic
    ]
    own = first.time or 0.0
    return min([own, *(start for start in starts if start < own - TOLERANCE)])


def with_gaps(frames: Iterable[av.AudioFrame], due: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame with the seconds of silence before it. The first is due at the timestamp `due`.

    A negative gap is sound to leave out, where the samples run ahead of the recorder's clock.
    """
    waiting: deque[Timed] = deque()
    silence = sound = 0.0
    for arrived in itertools.chain(frames, [None]):
        if arrived is not None:
            waiting.append((arrived, arrived.time, arrived.samples / arrived.sample_rate))
        while waiting:
            frame, time, duration = waiting[0]
            gap = 0.0
            if time is not None and abs(time - due) > TOLERANCE:
                delays, lasting = _delays(waiting, due)
                shift = _shift(delays)
                if shift and not lasting and arrived is not None:
                    break
                if shift < 0 and min(delays) < -_JUMP:
                    # The timestamps start again, as where recordings were joined. A player goes on.
                    due = time
                elif not sound and delays[0] - TOLERANCE < shift > 0:
                    # A track that starts late does so at its first timestamp, from which seeks count too.
                    gap = delays[0]
                elif lasting or shift > _JUMP:
                    gap = on_grid(shift, frame)
            silence, sound, due = silence + gap, sound + duration, due + gap + duration
            if silence > _MOST_SILENCE + _SILENCE_PER_SOUND * sound:
                raise Fault(f"its timestamps leave over {_MOST_SILENCE / 3600:g} h without sound, so they seem damaged")
            waiting.popleft()
            yield gap, frame


def on_grid(seconds: float, frame: av.AudioFrame) -> float:
    """A whole number of such frames, if rounded timestamps explain the difference. Matroska counts milliseconds."""
    duration = frame.samples / frame.sample_rate
    nearest = round(seconds / duration) * duration
    return nearest if abs(nearest - seconds) < 1.5 * (frame.time_base or 0) - 1 / frame.sample_rate else seconds


def _delays(frames: Collection[Timed], due: float) -> tuple[list[float], bool]:
    """The seconds by which each frame is late, and whether they are enough to tell a gap from jitter."""
    delays, sound = [], 0.0
    for _, time, duration in frames:
        if time is not None:
            delays.append(time - due - sound)
        sound += duration
    span = sound - duration + max(delays[-1] - delays[0], 0)
    return delays, span >= _LASTING_SECONDS or len(frames) >= _LASTING_FRAMES


def _shift(delays: list[float]) -> float:
    """The seconds by which all these frames are late, or early if negative. 0 if jitter could explain that."""
    sign = 1 if delays[0] > 0 else -1
    sizes = [sign * delay for delay in delays]
    # Gaps move the timestamps one way only, so a step back shows how large the jitter is.
    jitter = max([0, *(before - after for before, after in itertools.pairwise(sizes))])
    return sign * min(sizes) if min(sizes) > TOLERANCE + jitter else 0.0
