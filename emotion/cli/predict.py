"""`emotion predict`: label files, folders or standard input with a saved model."""

import argparse
import itertools
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from emotion.audio import AudioError, decode_pieces
from emotion.cli.outputs import require_output
from emotion.cli.printing import Form, Output
from emotion.cli.recordings import STANDARD_INPUT, SYNTHETIC, Recordings, recognizer_for
from emotion.errors import require
from emotion.files import atomically
from emotion.inference.answers import Span, merged
from emotion.inference.recognizer import WINDOW_SECONDS, Recognizer
from emotion.pipeline.cues import Cues
from emotion.targets import Ratings


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    form: Form = "json" if arguments.json else "csv" if arguments.csv else "table"
    encoding = "utf-8" if form == "csv" else None
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]  # A text file.
    recognizer = recognizer_for(arguments)
    pipeline = recognizer.pipeline
    output = Output(
        recognizer.labels, form, pipeline.target.regression, Cues(pipeline).term_names if arguments.explain else ()
    )
    if recognizer.synthetic:
        output.note(SYNTHETIC)
    recordings = Recordings(arguments.audio, pipeline.takes_audio)
    if arguments.timeline:
        for name in recordings.names:
            try:
                _show_timeline(name, recognizer, output, arguments)
            except AudioError as error:
                recordings.fail(error)
    elif arguments.explain:
        for name, explanation in recordings.usable(recognizer.explain_many(recordings.sources())):
            output.answer(name, explanation)
    else:
        for name, answer in recordings.usable(recognizer.predict_many(recordings.sources())):
            output.answer(name, answer)
    recordings.exit_if_failed()


def _check(arguments: argparse.Namespace) -> None:
    words, picture = arguments.audio, arguments.plot
    require(
        arguments.timeline or (picture is None and arguments.window is None), "--plot and --window need --timeline."
    )
    require(not (arguments.timeline and arguments.explain), "--explain is for whole recordings: leave --timeline out.")
    if picture:
        require_output(picture, ".png", Path(words[0]), arguments.model)
        require(len(words) == 1 and not Path(words[0]).is_dir(), "--plot draws one recording at a time.")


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
    from emotion.reporting.timeline_plot import ratings_figure, timeline_figure  # Importing matplotlib is slow.

    title = "Standard input" if name == STANDARD_INPUT else Path(name).name
    title = f"(synthetic model) {title}" if recognizer.synthetic else title
    if isinstance(target := recognizer.pipeline.target, Ratings):
        ranges = zip(target.lowest.tolist(), target.highest.tolist(), strict=True)
        figure = ratings_figure(spans, dict(zip(target.names, ranges, strict=True)), title)
    else:
        figure = timeline_figure(spans, recognizer.labels, title)
    with atomically(picture) as draft:
        figure.savefig(draft, format="png")
