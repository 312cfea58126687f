"""How often a harmless change to the audio changes a label, and how often speech detection is wrong."""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import av
import numpy as np
import pandas as pd
from scipy.signal import resample_poly

import emotion
from benchmarks.harness import Row, corpus
from emotion.audio import convert, decode, decode_pieces
from emotion.data.manifest import Manifest
from emotion.data.sources import load_manifest
from tests.inference import sounds
from tests.inference.sounds import RATE

#: Labels are compared on every so many clips of each corpus.
STRIDES = {"emodb": 1, "ravdess": 3}


def coded(samples: np.ndarray, container_format: str, codec: str, bit_rate: int = 64_000) -> np.ndarray:
    file = io.BytesIO()
    with av.open(file, "w", container_format) as container:
        # FFmpeg's default AAC coder can loop for ever on sound beside digital silence.
        options = {"aac_coder": "twoloop"} if codec == "aac" else {}
        stream = container.add_stream(codec, RATE, options, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    file.seek(0)
    return np.concatenate([*decode_pieces(file, RATE)])


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "20 dB quieter": lambda samples: samples / 10,
    "20 dB quieter and rounded to 16 bits": lambda samples: sounds.in_16_bits(samples / 10),
    "padded with a second of silence at each end": lambda samples: np.pad(samples, RATE),
    "resampled from 44.1 kHz": lambda samples: np.concatenate(
        [*convert([resample_poly(samples, 441, 160)], 44100, RATE)]
    ),
    "coded as MP3 at 64 kbit/s": lambda samples: coded(samples, "mp3", "libmp3lame"),
    "coded as AAC at 64 kbit/s": lambda samples: coded(samples, "ipod", "aac"),
}


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        scratch, speech = Path(folder), {}
        for name, stride in STRIDES.items():
            manifest = load_manifest({"kind": name, "path": str(corpus(name))}, scratch)
            speech[name] = [decode(utterance.path, RATE) for utterance in manifest.utterances]
            yield from changed_labels(manifest, speech[name], stride, scratch)
        demo = [decode(utterance.path, RATE) for utterance in load_manifest({"kind": "demo"}, scratch).utterances]
        recognizer = emotion.load(scratch / "emodb0" / "model.safetensors")
    yield from speech_detection(recognizer, speech, demo)


def changed_labels(manifest: Manifest, clips: Sequence[np.ndarray], stride: int, scratch: Path) -> Iterator[Row]:
    """Each half of the speakers is labelled by a default model of the other half."""
    table = pd.DataFrame(manifest.utterances)[["path", "label", "speaker"]]
    first_half = table.speaker.isin(manifest.speakers[: len(manifest.speakers) // 2])
    changed: dict[str, list[bool]] = {name: [] for name in CHANGES}
    for number, unheard in enumerate([first_half, ~first_half]):
        half = scratch / f"{manifest.name}{number}"
        table[~unheard].to_csv(f"{half}.csv", index=False)
        trained = emotion.train("data=table", f"data.path={half}.csv", f"cache_dir={scratch}", f"hydra.run.dir={half}")
        recognizer = emotion.load(trained.model_path)
        tested = [clips[index] for index in np.flatnonzero(unheard)[::stride]]
        before = [answer.label for answer in recognizer.predict_many(tested, RATE)]
        for name, change in CHANGES.items():
            after = recognizer.predict_many(map(change, tested), RATE)
            changed[name] += [answer.label != label for answer, label in zip(after, before, strict=True)]
    for name, flags in changed.items():
        yield share(f"Labels that change, {manifest.name}, {name}", flags)


def speech_detection(
    recognizer: emotion.Recognizer, speech: dict[str, list[np.ndarray]], demo: list[np.ndarray]
) -> Iterator[Row]:
    def labelled(clips: Iterable[np.ndarray]) -> list[bool]:
        return [answer.label is not None for answer in recognizer.predict_many(clips, RATE)]

    rng = np.random.default_rng(11)
    some = [clip for clips in speech.values() for clip in clips[1::8]]
    spoken = {
        **speech,
        "demo": demo,
        "whispered by resynthesis": (sounds.whispered(clip, rng) for clip in some),
        "clipped at half its root mean square": (clip.clip(-clip.std() / 2, clip.std() / 2) for clip in some),
        "in white noise at 10 dB SNR": (sounds.in_noise(clip, rng, 10) for clip in some),
        "in pink noise at 5 dB SNR": (sounds.in_noise(clip, rng, 5, slope=1) for clip in some),
        "in white noise at 0 dB SNR": (sounds.in_noise(clip, rng, 0) for clip in some),
        "the loudest half second": (sounds.loudest_part(clip, 0.5) for clip in some),
    }
    for name, clips in spoken.items():
        yield share(f"Speech that is missed: {name}", (not heard for heard in labelled(clips)))
    others = {
        "tones, hum and noise that last, start, stop or fade": sounds.steady_sounds,
        "one of those giving way to another": sounds.handovers,
    }
    for name, kind in others.items():
        taken = labelled(samples for seed in range(30, 35) for _, samples in kind(2.5, seed))
        yield share(f"Taken for speech: {name}", taken)


def share(what: str, flags: Iterable[bool]) -> Row:
    counted = list(flags)
    return Row(what, f"{np.mean(counted):.1%} ({sum(counted)} of {len(counted):,})")
