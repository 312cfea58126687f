"""`emotion embed`: one vector for each recording, in a NumPy archive or a CSV file."""

import argparse
import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from emotion.cli.outputs import require_output
from emotion.cli.printing import with_channel
from emotion.cli.recordings import SYNTHETIC, Recordings, Source, recognizer_for, warn
from emotion.errors import require
from emotion.evaluation.wording import counted
from emotion.files import atomically
from emotion.spreadsheet import guarded

Rows = Iterable[tuple[Source, np.ndarray]]


def run(arguments: argparse.Namespace) -> None:
    out = arguments.output
    require_output(out, tuple(WRITERS), arguments.model)
    recognizer = recognizer_for(arguments)
    if recognizer.synthetic:
        warn(SYNTHETIC)
    sizes: list[int] = []

    def rows(recordings: Recordings) -> Iterator[tuple[Source, np.ndarray]]:
        for source, vector in recordings.answers(recognizer.embed_many):
            if vector is None:
                warn(
                    f"{with_channel(source.name, source.channel)}: no speech, so it has no vector."
                    + " --any-sound takes any sound." * recognizer.speech_test
                )
            else:
                sizes.append(len(vector))
                yield source, vector
        require(sizes, f"No recording gave a vector, so {out} was not written.")

    with Recordings(arguments.audio, recognizer.takes_audio, arguments.channel) as recordings:
        require_output(out, tuple(WRITERS), *map(Path, recordings.names))
        with atomically(out) as draft:
            WRITERS[out.suffix.lower()](draft, rows(recordings))
        warn(f"Wrote {out}: {counted(len(sizes), 'vector')} of {counted(sizes[0], 'number')}.")


def _write_npz(path: Path, rows: Rows) -> None:
    with path.open("wb") as file:
        sources, vectors = zip(*rows, strict=True)
        names, channels, _ = zip(*sources, strict=True)
        arrays: dict[str, Any] = {"paths": names, "vectors": np.stack(vectors)}
        if None not in channels:
            arrays["channels"] = channels
        np.savez(file, **arrays)


def _write_csv(path: Path, rows: Rows) -> None:
    """Write a CSV file. A row is formatted at once, since cell by cell it would take longer than the model does."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        first_cells = csv.writer(file, lineterminator="", quoting=csv.QUOTE_NONNUMERIC)
        for number, (source, vector) in enumerate(rows):
            channel = {} if source.channel is None else {"channel": source.channel}
            if not number:
                print("path", *channel, *(f"x{column}" for column in range(len(vector))), sep=",", file=file)
            first_cells.writerow([guarded(source.name), *channel.values()])
            # Nine digits tell all float32 numbers apart.
            print(",%.9g" * len(vector) % tuple(vector.tolist()), file=file)


WRITERS = {".npz": _write_npz, ".csv": _write_csv}
