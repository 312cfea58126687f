"""`emotion predict`: label files, folders or standard input with a saved model."""

import argparse
import csv
import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from rich.cells import cell_len, set_cell_size

from emotion.audio import AUDIO_SUFFIXES, AudioError, decode_pieces
from emotion.cli.outputs import require_output
from emotion.errors import InputError, require
from emotion.evaluation.spreadsheet import FLAGS, guarded
from emotion.evaluation.wording import percent, visible
from emotion.files import atomically
from emotion.folders import all_files_under, left_out, with_suffixes
from emotion.inference.answers import Prediction, Span, merged
from emotion.inference.recognizer import WINDOW_SECONDS, Recognizer, load

STANDARD_INPUT = "-"
NO_SPEECH = "(no speech)"
UNFAMILIAR = "  (unsure: unlike the audio that the model learned from)"
SYNTHETIC = "This model was trained on synthetic voices: its answers say nothing about real speech."

Form = Literal["table", "json", "csv"]


class Output:
    """Prints each answer as it comes, as a table's row, JSON or CSV, and each fault on standard error."""

    def __init__(self, labels: Sequence[str], form: Form) -> None:
        self.labels, self.form = labels, form
        self.width = max(cell_len(visible(label)) for label in [*labels, NO_SPEECH])
        self.begun = self.failed = False

    def answer(self, name: str, answer: Prediction | InputError) -> None:
        if isinstance(answer, InputError):
            self.failed = True
            print(visible(f"error: {answer}"), file=sys.stderr)
        else:
            {"table": self._table, "json": self._json, "csv": self._csv}[self.form](name, answer)
            self.begun = True
            sys.stdout.flush()

    def note(self, text: str) -> None:
        print(visible(text), file=sys.stdout if self.form == "table" else sys.stderr)

    def _json(self, name: str, answer: Prediction) -> None:
        print(json.dumps({"path": name, **asdict(answer)}))

    def _csv(self, name: str, answer: Prediction) -> None:
        cells: dict[str, object] = {"path": name, "predicted": answer.label}
        cells |= {f"p_{label}": answer.probabilities.get(label) for label in self.labels}
        if isinstance(answer, Span):
            cells |= {"start": answer.start, "end": answer.end}
        cells["familiar"] = FLAGS[answer.familiar]
        header, values = zip(*cells.items(), strict=True)
        for row in [values] if self.begun else [header, values]:
            csv.writer(sys.stdout, lineterminator="\n").writerow(visible(guarded(cell)) for cell in row)

    def _table(self, name: str, answer: Prediction) -> None:
        times = (f"{answer.start:.2f}", f"{answer.end:.2f}") if isinstance(answer, Span) else ()
        if not self.begun:
            self._row(("start", "end") if times else (), "label", "probability", "path")
        if answer.label is None:
            self._row(times, NO_SPEECH, "", name)
        else:
            self._row(
                times,
                answer.label,
                percent(answer.probabilities[answer.label]),
                name + UNFAMILIAR * (answer.familiar is False),
            )

    def _row(self, times: Sequence[str], label: str, probability: str, name: str) -> None:
        cells = [*(f"{time:>8}" for time in times), set_cell_size(visible(label), self.width), f"{probability:>11}"]
        print(*cells, visible(name), sep="  ")


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    form: Form = "json" if arguments.json else "csv" if arguments.csv else "table"
    encoding = "utf-8" if form == "csv" else None
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]  # A text file.
    recognizer = load(arguments.model, arguments.device, speech_test=False if arguments.any_sound else None)
    output = Output(recognizer.labels, form)
    if recognizer.synthetic:
        output.note(SYNTHETIC)
    names = list(_recordings(arguments.audio, recognizer, output))
    if arguments.timeline:
        for name in names:
            try:
                _show_timeline(name, recognizer, output, arguments)
            except AudioError as error:
                output.answer(name, error)
    else:
        sources = (sys.stdin.buffer if name == STANDARD_INPUT else name for name in names)
        for name, answer in zip(names, recognizer.predict_many(sources), strict=True):
            output.answer(name, answer)
    if output.failed:
        sys.exit(1)


def _check(arguments: argparse.Namespace) -> None:
    words, picture = arguments.audio, arguments.plot
    if STANDARD_INPUT in words:
        require(words.count(STANDARD_INPUT) == 1, "Standard input can be read only once.")
        require(sys.stdin and not sys.stdin.isatty(), "- reads audio from standard input, but none is piped in.")
    require(
        arguments.timeline or (picture is None and arguments.window is None), "--plot and --window need --timeline."
    )
    if picture:
        require_output(picture, ".png", Path(words[0]))
        require(len(words) == 1 and not Path(words[0]).is_dir(), "--plot draws one recording at a time.")


def _recordings(words: Sequence[str], recognizer: Recognizer, output: Output) -> Iterator[str]:
    suffixes, kind = (AUDIO_SUFFIXES, "recordings") if recognizer.pipeline.takes_audio else ({".npy"}, ".npy files")
    for word in words:
        try:
            require(word, "A recording's name is empty.")
            if word == STANDARD_INPUT or not Path(word).is_dir():
                yield word
            else:
                files = all_files_under(Path(word))
                found = with_suffixes(files, suffixes)
                for note in left_out(files, found):
                    print(visible(f"{word}: {note} To label one, give its path."), file=sys.stderr)
                require(found, f"{word}: a folder with no {kind}")
                yield from map(str, found)
        except InputError as error:
            output.answer(word, error)
        except OSError as error:
            output.answer(word, AudioError(word, f"cannot be read ({error.strerror})"))


def _show_timeline(name: str, recognizer: Recognizer, output: Output, arguments: argparse.Namespace) -> None:
    window = WINDOW_SECONDS if arguments.window is None else arguments.window
    live = name == STANDARD_INPUT
    spans: Iterable[Span]
    if live:
        spans = recognizer.stream(decode_pieces(sys.stdin.buffer, recognizer.sample_rate), window=window)
    else:
        spans = recognizer.timeline(name, window=window)
    # Only a picture needs the past of a stream, which may never end.
    spans, kept = itertools.tee(spans) if arguments.plot else (spans, ())
    for span in merged(spans) if output.form == "table" and not live else spans:
        output.answer(name, span)
    if arguments.plot:
        _draw(list(kept), name, recognizer, arguments.plot)
        output.note(f"Wrote {arguments.plot}")


def _draw(spans: Sequence[Span], name: str, recognizer: Recognizer, picture: Path) -> None:
    from emotion.reporting.timeline_plot import timeline_figure  # Importing matplotlib is slow.

    title = "Standard input" if name == STANDARD_INPUT else Path(name).name
    figure = timeline_figure(spans, recognizer.labels, f"(synthetic model) {title}" if recognizer.synthetic else title)
    with atomically(picture) as draft:
        figure.savefig(draft, format="png")
