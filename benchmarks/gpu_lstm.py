"""An epoch of the LSTM on a GPU against bare cuDNN on as many frames, on generated input."""

from collections.abc import Iterator

import torch

from benchmarks.gpu_reservoir import awaited
from benchmarks.harness import Row, best_times, speed_row
from benchmarks.lstm import EVERY_FRAME, bare_epoch, epoch_seconds
from emotion.models.base import Examples, Task
from emotion.models.lstm import LSTM
from emotion.training.trainers import quiet_libraries

UTTERANCES, WIDTH, UNITS, CLASSES, ROUNDS = 4096, 64, 350, 7, 3


def generated(count: int) -> Examples:
    """Noise of 1.5 to 4.5 s, at 10 ms a frame."""
    lengths, owners = torch.randint(150, 450, (count,)), torch.arange(count)
    sequences = torch.randn(int(lengths.sum()), WIDTH).split(lengths.tolist())
    return Examples(sequences, lengths, owners % CLASSES, owners)


def run() -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield Row("An LSTM epoch against bare cuDNN", "skipped: no CUDA device")
        return
    torch.manual_seed(0)
    examples = generated(UTTERANCES)
    for batch_size in 32, 256:
        model = LSTM(Task(WIDTH, (), 0.01, CLASSES, 0), **EVERY_FRAME, units=UNITS, batch_size=batch_size)
        with quiet_libraries():
            ours = epoch_seconds(model, examples, "cuda", ROUNDS)
        (floor,) = best_times(awaited(bare_epoch(examples, UNITS, batch_size, "cuda", torch.float16)), rounds=ROUNDS)
        yield speed_row(f"An epoch of {UNITS} units against bare cuDNN, batches of {batch_size}", ours, floor)
