"""The copy finder: the copies that it finds, the takes that it joins, and its CPU time."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.signal import correlate, correlation_lags, fftconvolve

from benchmarks.accuracy.conditions import CORPORA
from benchmarks.harness import Row, corpus, duration, threads
from emotion.audio import audio_files, decode
from emotion.data.bandwidth import bandwidth
from emotion.data.copies import Sketch, find_copies
from emotion.data.manifest import Utterance
from emotion.data.overlaps import Overlaps
from emotion.data.reading import Clip
from emotion.data.signature import signature, word_seconds
from emotion.data.sources import load_manifest
from tests.data.copying import COPIES, RATE, mp3, noisy

SAMPLE, PLANTED = 100, 200
SIZES = (6_250, 25_000, 100_000)


def _reverberant(samples: np.ndarray) -> np.ndarray:
    """An echo as strong as the direct sound, which falls by 60 dB in 0.3 s."""
    echo = np.random.default_rng(len(samples)).normal(size=4800) * np.exp(-np.arange(4800) / 700)
    return samples + fftconvolve(samples, echo / np.linalg.norm(echo))[: len(samples)]


KINDS = COPIES | {"white noise 10 dB down": lambda samples: noisy(samples, 0.316), "reverberation": _reverberant}


def run() -> Iterator[Row]:
    with threads(1), tempfile.TemporaryDirectory() as scratch:
        demo = load_manifest({"kind": "demo", "speakers": 20, "clips": 25}, Path(scratch))
        files = {name: audio_files(corpus(name)) for name in CORPORA} | {"demo": [u.path for u in demo.utterances]}
        signed = {name: [signature(decode(path, RATE), RATE) for path in paths] for name, paths in files.items()}
        for name, paths in files.items():
            yield _joined(name, paths, signed[name])
        yield from _found({name: files[name] for name in CORPORA}, signed)
        yield from _cut_in_two([path for name in CORPORA for path in files[name][::5][:100]])
        yield from _costs(files["ravdess"], signed["cremad"])


def _joined(name: str, paths: Sequence[Path], signatures: Sequence[np.ndarray]) -> Row:
    """Separate takes have unrelated waveforms, so the correlation tells whether a pair is rightly joined."""
    found, sketched = find_copies(signatures).tolist(), Sketch.of(signatures).matches(signatures, own=True).tolist()
    found += [[first, second, frames - (signatures[second] > 0).argmax()] for first, second, frames in sketched]
    correlations = {
        frozenset(pair): _correlation(*(decode(paths[index], RATE) for index in pair), frames)
        for *pair, frames in found
    }
    lowest = ", ".join(f"{value:.2f}" for value in sorted(correlations.values())[:3])
    return Row(f"{name}, {len(paths):,} files: pairs joined; lowest correlations", f"{len(correlations)}; {lowest}")


def _correlation(first: np.ndarray, second: np.ndarray, frames: int) -> float:
    """Of the waveforms where they overlap, at the best lag within two frames of that which was found."""
    hop, lags = word_seconds(RATE) * RATE, correlation_lags(len(first), len(second))
    products = np.abs(correlate(first, second)) * (np.abs(lags - frames * hop) <= 2 * hop)
    lag = lags[products.argmax()]
    first, second = first[max(lag, 0) :], second[max(-lag, 0) :]
    return products.max() / np.linalg.norm(first[: len(second)]) / np.linalg.norm(second[: len(first)])


def _cut_in_two(paths: Sequence[Path]) -> Iterator[Row]:
    """Each recording is cut where half of its energy has passed."""
    clips = [decode(path, RATE) for path in paths]
    middles = [np.searchsorted(energy := np.cumsum(samples**2), energy[-1] / 2) for samples in clips]
    for seconds in (0, 0.3, 0.5, 1):
        reach = round(seconds * RATE / 2)
        halves = [
            [signature(half, RATE) for half in (samples[: middle + reach], samples[max(middle - reach, 0) :])]
            for samples, middle in zip(clips, middles, strict=True)
        ]
        found = sum(len(find_copies(pair)) > 0 for pair in halves)
        yield Row(f"Two cuts with {seconds} s in common: joined of {len(clips):,}", f"{found:,}")


def _found(files: dict[str, list[Path]], signed: dict[str, list[np.ndarray]]) -> Iterator[Row]:
    """Each copy is sought in its whole corpus."""
    counts = {kind: np.zeros(2, int) for kind in KINDS}
    for name, paths in files.items():
        sounding = [index for index, words in enumerate(signed[name]) if words.any()]
        chosen = np.random.default_rng(0).choice(sounding, SAMPLE, replace=False).tolist()
        originals, sketch = [decode(paths[index], RATE) for index in chosen], Sketch.of(signed[name])
        for kind, copy in KINDS.items():
            copies = [signature(copy(samples), RATE) for samples in originals]
            pairs = {tuple(sorted(pair)) for pair in find_copies([*copies, *signed[name]])[:, :2].tolist()}
            counts[kind][0] += len(pairs & {(number, SAMPLE + index) for number, index in enumerate(chosen)})
            counts[kind][1] += len({*map(tuple, sketch.matches(copies)[:, :2].tolist())} & {*enumerate(chosen)})
    for kind, (within, sketched) in counts.items():
        yield Row(f"{kind}: found of {SAMPLE * len(files):,} in a corpus; by a sketch", f"{within:,}; {sketched:,}")


def _costs(paths: Sequence[Path], signatures: Sequence[np.ndarray]) -> Iterator[Row]:
    clips = [np.resize(decode(path, RATE), 3 * RATE) for path in paths[:500]]
    start = time.process_time()
    for samples in clips:
        signature(samples, RATE), bandwidth(samples, RATE)
    yield Row("Signature and bandwidth of 3 s, CPU time", duration((time.process_time() - start) / len(clips)))
    yield Row("Sketch of CREMA-D", f"{sum(part.nbytes for part in vars(Sketch.of(signatures)).values()) / 1e3:.0f} kB")
    yield Row(f"Overlaps among CREMA-D's {len(signatures):,} utterances, CPU time", duration(_grouped(signatures)[1]))
    planted = [signature(version, RATE) for samples in clips[:PLANTED] for version in (samples, mp3(samples))]
    for size in SIZES:
        groups, seconds = _grouped([*_made_up(signatures, size - len(planted)), *planted])
        found = np.count_nonzero(groups[-len(planted) :: 2] == groups[1 - len(planted) :: 2])
        yield Row(
            f"Overlaps among {size:,} made-up utterances: CPU time; MP3 copies found of {PLANTED}; others joined",
            f"{duration(seconds)}; {found}; {size - groups.max() - 1 - found}",
        )


def _made_up(real: Sequence[np.ndarray], size: int) -> list[np.ndarray]:
    """Real words with three bits flipped, in a new order, so that keys are about as uneven as speech makes them."""
    random, words = np.random.default_rng(0), np.concatenate(real)
    words = words[words > 0]
    made = []
    for sounding in (real[index % len(real)] > 0 for index in range(size)):
        flips = np.bitwise_or.reduce(np.uint32(1) << random.integers(32, size=(3, len(sounding)), dtype=np.uint32))
        made.append((words[random.integers(len(words), size=len(sounding))] ^ flips) * sounding)
    return made


def _grouped(signatures: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
    clips = [Clip(2.5, str(index), words.tobytes(), 0.016) for index, words in enumerate(signatures)]
    start = time.process_time()
    groups = Overlaps.of([Utterance(Path())] * len(clips), clips).groups
    return groups, time.process_time() - start
