"""The recordings that a verb is given, as files, folders or standard input, and the model that hears them."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from emotion.audio import AUDIO_SUFFIXES, AudioError
from emotion.errors import InputError, require
from emotion.evaluation.wording import visible
from emotion.folders import all_files_under, left_out, with_suffixes
from emotion.inference.inputs import Audio
from emotion.inference.recognizer import Recognizer, load

Result = TypeVar("Result")

STANDARD_INPUT = "-"
SYNTHETIC = "This model was trained on synthetic voices: its answers say nothing about real speech."


class Recordings:
    """Those that the words name. Each fault is printed on standard error, and the others go on."""

    def __init__(self, words: Sequence[str], takes_audio: bool) -> None:
        self.failed = False
        self.names = list(self._search(words, takes_audio))

    def sources(self) -> Iterator[Audio]:
        return (sys.stdin.buffer if name == STANDARD_INPUT else name for name in self.names)

    def usable(self, results: Iterable[Result | AudioError]) -> Iterator[tuple[str, Result]]:
        """From a result for each of `sources`, those that are not errors, with their names."""
        for name, result in zip(self.names, results, strict=True):
            if isinstance(result, AudioError):
                self.fail(result)
            else:
                yield name, result

    def fail(self, error: InputError) -> None:
        self.failed = True
        warn(f"error: {error}")

    def exit_if_failed(self) -> None:
        if self.failed:
            sys.exit(1)

    def _search(self, words: Sequence[str], takes_audio: bool) -> Iterator[str]:
        suffixes, kind = (AUDIO_SUFFIXES, "recordings") if takes_audio else ({".npy"}, ".npy files")
        for word in words:
            try:
                require(word, "A recording's name is empty.")
                if word == STANDARD_INPUT or not Path(word).is_dir():
                    yield word
                else:
                    files = all_files_under(Path(word))
                    found = with_suffixes(files, suffixes)
                    for note in left_out(files, found):
                        warn(f"{word}: {note} To use one, give its path.")
                    require(found, f"{word}: a folder with no {kind}")
                    yield from map(str, found)
            except InputError as error:
                self.fail(error)
            except OSError as error:
                self.fail(AudioError(word, f"cannot be read ({error.strerror})"))


def recognizer_for(arguments: argparse.Namespace) -> Recognizer:
    if STANDARD_INPUT in arguments.audio:
        require(arguments.audio.count(STANDARD_INPUT) == 1, "Standard input can be read only once.")
        require(sys.stdin and not sys.stdin.isatty(), "- reads audio from standard input, but none is piped in.")
    return load(arguments.model, arguments.device, speech_test=False if arguments.any_sound else None)


def warn(text: str) -> None:
    print(visible(text), file=sys.stderr)
