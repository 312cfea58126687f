"""Whisper's features against transformers' padded encoder, and their scores. The scores take minutes on a CPU."""

from collections.abc import Iterator

import torch
from transformers import WhisperFeatureExtractor, WhisperModel

from benchmarks.harness import Row, best_times, corpus, data, speed_row, threads, train
from emotion.audio import audio_files, decode
from emotion.data.batching import batch_seconds, similar_lengths
from emotion.frontends.whisper import SAMPLE_RATE, Whisper
from emotion.ragged import pad

#: The speed is measured on one EmoDB clip in so many.
SAMPLING = 60


def run() -> Iterator[Row]:
    yield from speed("openai/whisper-small")
    for size in ("base", "small"):
        for name in ("emodb", "ravdess"):
            metrics, _ = train(*data(name), "frontend=whisper", f"frontend.name=openai/whisper-{size}")
            yield Row(f"whisper-{size}, {name}: UAR", f"{100 * metrics['uar']:.1f}")


def speed(name: str) -> Iterator[Row]:
    clips = [torch.from_numpy(decode(file, SAMPLE_RATE)) for file in sorted(audio_files(corpus("emodb")))[::SAMPLING]]
    batches = similar_lengths([len(clip) / SAMPLE_RATE for clip in clips], batch_seconds(torch.device("cpu")))
    single, half = Whisper(name), Whisper(name, precision="bfloat16")
    encoder = WhisperModel.from_pretrained(name, dtype=torch.float32).encoder.eval()
    extractor = WhisperFeatureExtractor(feature_size=encoder.config.num_mel_bins)

    def ours(whisper: Whisper) -> None:
        for batch in batches:
            whisper(*pad([clips[index] for index in batch]))

    def stock() -> None:
        for clip in clips:
            encoder(extractor(clip.numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features)

    with threads(1), torch.inference_mode():
        in_single, in_half = best_times(lambda: ours(single), lambda: ours(half), rounds=2)
        (peer,) = best_times(stock, rounds=1)
    yield speed_row(f"{name}, {len(clips)} EmoDB clips, one thread", in_single, peer)
    yield speed_row("The same with precision=bfloat16, against the peer in float32", in_half, peer)
