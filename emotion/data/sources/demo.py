"""A small generated corpus, so that everything can be tried offline. Its scores say nothing about real speech."""

import hashlib
import itertools
import wave
from dataclasses import astuple
from pathlib import Path

import numpy as np

from emotion.data.manifest import Manifest, Utterance
from emotion.data.sources import SOURCES
from emotion.data.sources.once import made_once
from emotion.data.voice import Voice, speak
from emotion.errors import require

#: Part of the cached folder's name: raise it when the sound changes.
REVISION = 1
SAMPLE_RATE = 16000
MOST_CLIPS = 1_000_000

EMOTIONS = {
    "anger": Voice(pitch=165, pitch_range=2.2, tempo=5.4, level=0.45, brightness=1600, breath=0.05),
    "happiness": Voice(pitch=180, pitch_range=3.6, tempo=4.9, level=0.35, brightness=700, breath=0.1),
    "neutral": Voice(pitch=130, pitch_range=1.5, tempo=4.3, level=0.22, brightness=400, breath=0.1),
    "sadness": Voice(pitch=118, pitch_range=0.8, tempo=3.2, level=0.14, brightness=200, breath=0.25),
}
#: Standard deviations of the logarithms of a voice's fields, which make the emotions overlap.
SPEAKER_SPREAD = np.array([0.05, 0.1, 0.05, 0.1, 0.15, 0.15, 0.03])
CLIP_SPREAD = np.array([0.06, 0.2, 0.08, 0.15, 0.25, 0.25, 0.01])
#: Factors for every second speaker.
HIGH_VOICE = np.array([1.4, 1, 1, 1, 1, 1, 1.12])


@SOURCES.register("demo")
def demo(
    cache_dir: Path, path: str | None = None, speakers: int = 6, clips: int = 5, seconds: float = 1.5, seed: int = 0
) -> Manifest:
    require(
        path is None,
        "data.path does not apply to the generated demo corpus. Say what the path holds: data=folder for a folder of "
        "recordings, data=table for a table, or a corpus such as data=emodb.",
    )
    require(speakers > 0 and clips > 0, "data.speakers and data.clips must be at least 1.")
    require(seed >= 0, f"data.seed must not be negative, but is {seed}.")
    require(0.1 <= seconds <= 60, f"data.seconds must be from 0.1 to 60, not {seconds}.")
    require(speakers * len(EMOTIONS) * clips <= MOST_CLIPS, f"The demo corpus can have at most {MOST_CLIPS:,} clips.")

    takes = {
        f"s{speaker + 1:02}/{emotion}/{clip + 1:02}.wav": (speaker, emotion, clip)
        for speaker, emotion, clip in itertools.product(range(speakers), EMOTIONS, range(clips))
    }

    def record(folder: Path) -> None:
        for name, take in takes.items():
            _write(folder / name, _perform(*take, seconds, seed))

    version = hashlib.sha256(repr((REVISION, speakers, clips, float(seconds), seed)).encode()).hexdigest()[:8]
    folder = made_once(cache_dir / "corpora" / f"synthetic-demo-{version}", record)
    utterances = (Utterance(folder / name, emotion, name.partition("/")[0]) for name, (_, emotion, _) in takes.items())
    return Manifest("demo", tuple(utterances), synthetic=True)


def _perform(speaker: int, emotion: str, clip: int, seconds: float, seed: int) -> np.ndarray:
    habits = np.random.default_rng([seed, speaker]).lognormal(0, SPEAKER_SPREAD) * HIGH_VOICE ** (speaker % 2)
    random = np.random.default_rng([seed, speaker, 1 + list(EMOTIONS).index(emotion), clip])
    voice = Voice(*astuple(EMOTIONS[emotion]) * habits * random.lognormal(0, CLIP_SPREAD))
    return speak(voice, seconds * random.uniform(2 / 3, 4 / 3), int(random.integers(2**63)), SAMPLE_RATE)


def _write(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
        file.writeframes(np.rint(32767 * samples.clip(-1, 1)).astype(np.int16).tobytes())
