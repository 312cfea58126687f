"""`emotion embed`: one vector for each recording, in a NumPy archive or a CSV file."""

import argparse
import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from emotion.cli.outputs import require_output
from emotion.cli.recordings import SYNTHETIC, Recordings, recognizer_for, warn
from emotion.errors import require
from emotion.evaluation.spreadsheet import guarded
from emotion.evaluation.wording import counted
from emotion.files import atomically

#: Each recording's name and vector.
Rows = Iterable[tuple[str, np.ndarray]]


def run(arguments: argparse.Namespace) -> None:
    out = arguments.output
    require_output(out, tuple(WRITERS), arguments.model)
    recognizer = recognizer_for(arguments)
    if recognizer.synthetic:
        warn(SYNTHETIC)
    recordings = Recordings(arguments.audio, recognizer.takes_audio)
    require_output(out, tuple(WRITERS), *map(Path, recordings.names))
    sizes: list[int] = []

    def rows() -> Iterator[tuple[str, np.ndarray]]:
        for name, vector in recordings.usable(recognizer.embed_many(recordings.sources())):
            if vector is None:
                warn(
                    f"{name}: no speech, so it has no vector."
                    + " --any-sound takes any sound." * recognizer.speech_test
                )
            else:
                sizes.append(len(vector))
                yield name, vector
        require(sizes, f"No recording gave a vector, so {out} was not written.")

    with atomically(out) as draft:
        WRITERS[out.suffix.lower()](draft, rows())
    warn(f"Wrote {out}: {counted(len(sizes), 'vector')} of {counted(sizes[0], 'number')}.")
    recordings.exit_if_failed()


def _write_npz(path: Path, rows: Rows) -> None:
    with path.open("wb") as file:
        names, vectors = zip(*rows, strict=True)
        np.savez(file, paths=np.array(names), vectors=np.stack(vectors))


def _write_csv(path: Path, rows: Rows) -> None:
    """A row's numbers are formatted at once: cell by cell, they would take longer than the model does."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        first_cell = csv.writer(file, lineterminator="", quoting=csv.QUOTE_ALL)
        for number, (name, vector) in enumerate(rows):
            if not number:
                print("path", *(f"x{column}" for column in range(len(vector))), sep=",", file=file)
            first_cell.writerow([guarded(name)])
            # Nine digits tell all float32 numbers apart.
            print(",%.9g" * len(vector) % tuple(vector.tolist()), file=file)


WRITERS = {".npz": _write_npz, ".csv": _write_csv}
