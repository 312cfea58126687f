"""The recordings that a verb is given, as files, folders or standard input, and the model for them."""

import argparse
import itertools
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, Self, TypeVar

from emotion.audio import AUDIO_SUFFIXES, AudioError, channel_count
from emotion.errors import InputError, require
from emotion.evaluation.wording import visible
from emotion.folders import all_files_under, left_out, with_suffixes
from emotion.inference.inputs import Audio, channel_of
from emotion.inference.recognizer import Recognizer, load

Result = TypeVar("Result")

STANDARD_INPUT = "-"
SYNTHETIC = "This model was trained on synthetic voices: its answers say nothing about real speech."


class Source(NamedTuple):
    """The input for one answer: a recording, or one of its channels."""

    name: str
    channel: int | None
    audio: Audio


class Recordings:
    """The recordings that the command line names. A fault in one is printed on standard error, and the rest go on.

    Leaving it as a context ends the program with status 1 if there was a fault.
    """

    def __init__(self, words: Sequence[str], takes_audio: bool, channel: int | Literal["each"] | None = None) -> None:
        require(takes_audio or channel is None, "A model on precomputed features takes no --channel.")
        self._channel, self._scratch = channel, ExitStack()
        self._last_fault = ""
        self.names = list(self._search(words, takes_audio))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failed: object, *details: object) -> None:
        self._scratch.close()
        if self._last_fault and not failed:
            sys.exit(1)

    def sources(self) -> Iterator[Source]:
        for name in self.names:
            audio: str | BinaryIO = sys.stdin.buffer if name == STANDARD_INPUT else name
            if self._channel != "each":
                yield Source(name, self._channel, channel_of(audio, self._channel))
                continue
            file = self._on_disk(audio)
            try:
                count = channel_count(file)
            except AudioError:
                count = 1  # Reading it meets the fault again, and reports it in its turn.
            yield from (Source(name, channel, channel_of(file, channel)) for channel in range(count))

    def answers(
        self, run_many: Callable[[Iterable[Audio]], Iterable[Result | AudioError]]
    ) -> Iterator[tuple[Source, Result]]:
        """The results of a method such as `predict_many` that are not errors, with their sources."""
        sources, ahead = itertools.tee(self.sources())
        for source, result in zip(sources, run_many(source.audio for source in ahead), strict=True):
            if isinstance(result, AudioError):
                self.fail(result, source)
            else:
                yield source, result

    @contextmanager
    def trying(self, source: Source) -> Iterator[None]:
        try:
            yield
        except AudioError as error:
            self.fail(error, source)

    def fail(self, error: InputError, source: Source | None = None) -> None:
        """The fault of a file is printed once, under the user's name for it, however many channels it has."""
        if source and isinstance(error, AudioError):
            error = AudioError("<stdin>" if source.name == STANDARD_INPUT else source.name, error.cause)
        if str(error) != self._last_fault:
            warn(f"error: {error}")
        self._last_fault = str(error)

    def _on_disk(self, audio: str | BinaryIO) -> str | Path:
        """A path that can be read once for each channel. A pipe is copied to a temporary file."""
        if isinstance(audio, str) and not _is_pipe(audio):
            return audio
        copy = Path(self._scratch.enter_context(tempfile.TemporaryDirectory()), "audio")
        with copy.open("wb") as file, Path(audio).open("rb") if isinstance(audio, str) else nullcontext(audio) as pipe:
            shutil.copyfileobj(pipe, file)
        return copy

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


def _is_pipe(name: str) -> bool:
    with suppress(OSError):
        return Path(name).is_fifo()
    return False


def recognizer_for(arguments: argparse.Namespace) -> Recognizer:
    if STANDARD_INPUT in arguments.audio:
        require(arguments.audio.count(STANDARD_INPUT) == 1, "Standard input can be read only once.")
        require(sys.stdin and not sys.stdin.isatty(), "- reads audio from standard input, but none is piped in.")
    return load(arguments.model, arguments.device, speech_test=False if arguments.any_sound else None)


def warn(text: str) -> None:
    print(visible(text), file=sys.stderr)
