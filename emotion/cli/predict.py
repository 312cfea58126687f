"""`emotion predict`: label files, folders or standard input with a saved model."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from emotion.audio import AUDIO_SUFFIXES, AudioError, decode_pieces
from emotion.errors import InputError, require
from emotion.evaluation.wording import percent, visible
from emotion.folders import files_under
from emotion.inference.answers import Prediction, Span, merged
from emotion.inference.recognizer import Recognizer, load

STANDARD_INPUT = "-"
NO_SPEECH = "(no speech)"

Answers = Iterator[tuple[str, Prediction | InputError]]


def run(arguments: argparse.Namespace) -> None:
    require(arguments.audio.count(STANDARD_INPUT) <= 1, "Standard input can be read only once.")
    recognizer = load(arguments.model, arguments.device, speech_test=not arguments.any_sound)
    if recognizer.synthetic:
        note = "This model was trained on synthetic voices: its answers say nothing about real speech."
        print(note, file=sys.stderr if arguments.json else sys.stdout)
    names = [name for word in arguments.audio for name in _recordings(word, recognizer)]
    answers = _timelines(recognizer, names, arguments) if arguments.timeline else _predictions(recognizer, names)
    width = max(len(visible(label)) for label in [*recognizer.labels, NO_SPEECH])
    failed = False
    for name, answer in answers:
        if isinstance(answer, InputError):
            failed = True
            print(visible(f"error: {answer}"), file=sys.stderr)
        else:
            print(
                json.dumps({"path": name, **asdict(answer)}) if arguments.json else _row(name, answer, width),
                flush=True,
            )
    if failed:
        sys.exit(1)


def _recordings(word: str, recognizer: Recognizer) -> list[str]:
    if word == STANDARD_INPUT or not Path(word).is_dir():
        return [word]
    return [*map(str, files_under(Path(word), AUDIO_SUFFIXES if recognizer.pipeline.takes_audio else {".npy"}))]


def _predictions(recognizer: Recognizer, names: Sequence[str]) -> Answers:
    sources = (sys.stdin.buffer if name == STANDARD_INPUT else name for name in names)
    return zip(names, recognizer.predict_many(sources), strict=True)


def _timelines(recognizer: Recognizer, names: Sequence[str], arguments: argparse.Namespace) -> Answers:
    for name in names:
        try:
            if name == STANDARD_INPUT:
                spans = recognizer.stream(decode_pieces(sys.stdin.buffer, recognizer.sample_rate))
            else:
                spans = iter(recognizer.timeline(name))
                spans = spans if arguments.json else merged(spans)
            yield from ((name, span) for span in spans)
        except AudioError as error:
            yield name, error


def _row(name: str, answer: Prediction, width: int) -> str:
    times = f"{answer.start:8.1f} {answer.end:8.1f}  " if isinstance(answer, Span) else ""
    share = "" if answer.label is None else percent(answer.probabilities[answer.label])
    return f"{times}{visible(answer.label or NO_SPEECH):{width}}  {share:>6}  {visible(name)}"
