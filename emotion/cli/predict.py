"""`emotion predict`: label files, folders or standard input with a saved model."""

import argparse
import itertools
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from emotion.audio import channel_count, decode_pieces
from emotion.cli.outputs import require_output
from emotion.cli.printing import Form, Output, mark_as_utf8, with_channel
from emotion.cli.recordings import STANDARD_INPUT, SYNTHETIC, Recordings, Source, recognizer_for
from emotion.errors import require
from emotion.files import atomically
from emotion.inference.answers import Span, merged
from emotion.inference.inputs import Audio, channel_of
from emotion.inference.recognizer import WINDOW_SECONDS, Recognizer
from emotion.installs import needing_full_install


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    form: Form = "json" if arguments.json else "csv" if arguments.csv else "table"
    encoding = "utf-8" if form == "csv" else None
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]  # A text file.
    recognizer = recognizer_for(arguments)
    if arguments.baseline:
        recognizer = recognizer.relative_to(_baseline(arguments, recognizer.takes_audio))
    output = Output(recognizer.labels, form, recognizer.regression, recognizer.cue_names if arguments.explain else ())
    if recognizer.synthetic:
        output.note(SYNTHETIC)
    window = WINDOW_SECONDS if arguments.window is None else arguments.window
    with Recordings(arguments.audio, recognizer.takes_audio, arguments.channel) as recordings:
        if arguments.summary:
            if form == "csv":
                mark_as_utf8([*recordings.names, *recognizer.labels])
            for source in recordings.sources():
                with recordings.trying(source):
                    output.summary(source.name, recognizer.summary(source.audio, window=window), source.channel)
        elif arguments.timeline:
            for source in recordings.sources():
                with recordings.trying(source):
                    _show_timeline(source, recognizer, output, window, arguments)
        elif arguments.explain:
            for source, explanation in recordings.answers(recognizer.explain_many):
                output.answer(source.name, explanation, source.channel)
        else:
            for source, answer in recordings.answers(recognizer.predict_many):
                output.answer(source.name, answer, source.channel)


def _check(arguments: argparse.Namespace) -> None:
    words, picture = arguments.audio, arguments.plot
    require(
        arguments.timeline or (picture is None and (arguments.summary or arguments.window is None)),
        "--plot and --window need --timeline. --window also goes with --summary.",
    )
    require(not (arguments.timeline and arguments.explain), "--explain is for whole recordings: leave --timeline out.")
    require(
        not (arguments.summary and (arguments.timeline or arguments.explain)),
        "--summary stands in place of --timeline and --explain: give only one of them.",
    )
    if arguments.baseline:
        require(not arguments.explain, "--explain shows the model's own answer: leave --baseline out.")
        require(arguments.channel != "each", "A baseline is one speaker's: give --channel that speaker's number.")
        require(STANDARD_INPUT not in arguments.baseline, "--baseline takes files or folders, not standard input.")
    if picture:
        require_output(picture, ".png", Path(words[0]), arguments.model)
        require(len(words) == 1 and not Path(words[0]).is_dir(), "--plot draws one recording at a time.")
        require(arguments.channel != "each", "--plot draws one channel at a time: give --channel its number.")
        with needing_full_install("--plot"):
            import_module("emotion.reporting.timeline_plot")


def _baseline(arguments: argparse.Namespace, takes_audio: bool) -> list[Audio]:
    """The baseline's recordings. --channel applies to those that have several channels."""
    with Recordings(arguments.baseline, takes_audio) as recordings:
        chosen = arguments.channel
        return [
            name if chosen is None or channel_count(name) == 1 else channel_of(name, chosen)
            for name in recordings.names
        ]


def _show_timeline(
    source: Source, recognizer: Recognizer, output: Output, window: float, arguments: argparse.Namespace
) -> None:
    live = source.name == STANDARD_INPUT and arguments.channel != "each"
    spans: Iterable[Span]
    if live:
        chunks = decode_pieces(sys.stdin.buffer, recognizer.sample_rate, source.channel)
        spans = recognizer.stream(chunks, window=window)
    else:
        spans = recognizer.timeline(source.audio, window=window)
    # Only a picture needs the past of a stream, which may never end.
    spans, kept = itertools.tee(spans) if arguments.plot else (spans, ())
    for span in merged(spans) if output.form == "table" and not live else spans:
        output.answer(source.name, span, source.channel)
    if arguments.plot:
        _draw(list(kept), source, recognizer, arguments.plot)
        output.note(f"Wrote {arguments.plot}")


def _draw(spans: Sequence[Span], source: Source, recognizer: Recognizer, picture: Path) -> None:
    from emotion.reporting.timeline_plot import ratings_figure, timeline_figure  # Importing matplotlib is slow.

    title = with_channel("Standard input" if source.name == STANDARD_INPUT else Path(source.name).name, source.channel)
    title = f"(synthetic model) {title}" if recognizer.synthetic else title
    if recognizer.regression:
        figure = ratings_figure(spans, recognizer.ranges, title)
    else:
        figure = timeline_figure(spans, recognizer.labels, title)
    with atomically(picture) as draft:
        figure.savefig(draft, format="png")
