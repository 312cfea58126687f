"""The `emotion` command. Each verb is a module here, imported only when it is called."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from emotion import __version__
from emotion.errors import InputError
from emotion.installs import needing_full_install

#: Verbs whose arguments are Hydra's overrides.
CONFIGURED = {
    "train": "cross-validate, then fit on all the data and save the model",
    "evaluate": "score a saved model on another corpus",
    "cluster": "find groups of emotions without labels",
    "check": "audit a data set",
}


def main() -> None:
    # Collecting garbage during torch's and Lightning's imports, and again at exit, costs seconds and frees nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Idle threads of OpenMP and OpenBLAS would otherwise spin on the cores that decoding, and each other, need.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Each batch would fault in fresh pages.
    bytes(31 * 2**20)
    with exit_on_error(), needing_full_install("This command"):
        _dispatch(sys.argv[1:])


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with a message, not a traceback, when the input or the system is at fault."""
    try:
        try:
            yield
        finally:
            _flush_output()
    except BrokenPipeError:
        # The reader has left, as `head` does.
        _discard_output()
        sys.exit(141)
    except (InputError, OSError) as error:
        from emotion.evaluation.wording import visible

        sys.exit("\n".join(map(visible, f"error: {error}".expandtabs(2).split("\n"))))
    except KeyboardInterrupt:
        sys.exit(130)


def _flush_output() -> None:
    """Flush standard output. Text that could not be printed is still buffered, so its failure shows here too."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        _discard_output()
        raise InputError(f"Standard output cannot be written ({error.strerror}).") from None


def _discard_output() -> None:
    """Send standard output to the null device, or Python would complain again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(words: list[str]) -> None:
    if words and words[0] in CONFIGURED:
        import_module(f"emotion.cli.{words[0]}").run(words[1:])
    else:
        arguments = _parser().parse_args(words)
        import_module(f"emotion.cli.{arguments.verb}").run(arguments)


def _channel(word: str) -> int | str:
    if word != "each" and not word.isdecimal():
        raise argparse.ArgumentTypeError(f"give a number (0 is left, 1 is right) or each, not {word!r}")
    return word if word == "each" else int(word)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="emotion",
        description="Speech emotion recognition, scored on speakers that the model has not heard.",
        epilog="Try `emotion train` for a demo on synthetic voices, and `emotion VERB --help` for a verb's options.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"emotion {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")

    def verb(name: str, purpose: str) -> argparse.ArgumentParser:
        return verbs.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    for name, purpose in CONFIGURED.items():
        verb(name, purpose)

    predict = verb("predict", "label or rate recordings with a saved model")
    embed = verb("embed", "write one vector for each recording, as a saved model hears it")
    for each in (predict, embed):
        each.add_argument("model", type=Path, metavar="MODEL")
        each.add_argument("audio", nargs="+", metavar="AUDIO", help="files, folders, or - for standard input")
        each.add_argument("--channel", type=_channel, metavar="N", help="hear one channel, counted from 0, or: each")
        each.add_argument("--any-sound", action="store_true", help="also take audio that does not sound like speech")
        each.add_argument("--device", default="cpu", metavar="D", help="cpu (the default), cuda, cuda:1, ...")
    embed.add_argument("--output", type=Path, required=True, metavar="FILE", help="a name that ends in .npz or .csv")
    form = predict.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object a line")
    form.add_argument("--csv", action="store_true", help="print CSV, with each probability or rating")
    predict.add_argument("--timeline", action="store_true", help="label each stretch of a recording; live with -")
    predict.add_argument("--summary", action="store_true", help="give each label's share and strongest moment")
    predict.add_argument("--window", type=float, metavar="S", help="the longest span of the timeline (4 s by default)")
    predict.add_argument("--plot", type=Path, metavar="OUT.png", help="draw the timeline of one recording")
    predict.add_argument(
        "--baseline", nargs="+", action="extend", metavar="AUDIO", help="the speaker's neutral speech, to compare with"
    )
    predict.add_argument("--explain", action="store_true", help="show the cues behind each answer")

    export = verb("export", "write a saved model as one ONNX file, from waveform to probabilities or ratings")
    export.add_argument("model", type=Path, metavar="MODEL")
    export.add_argument("out", type=Path, metavar="OUT.onnx")

    plot = verb("plot", "draw a recording's waveform, pitch, intensity and features")
    plot.add_argument("audio", type=Path, metavar="AUDIO")
    plot.add_argument("out", type=Path, metavar="OUT.png")
    plot.add_argument("--start", type=float, default=0.0, metavar="S", help="the second at which to begin")
    plot.add_argument("--end", type=float, metavar="S", help="the second at which to stop")

    compare = verb("compare", "rank the runs under a folder")
    compare.add_argument("folder", type=Path, metavar="DIR")
    compare.add_argument(
        "--reference", metavar="ROW", help="pair the rows with this rank, folder or setting (model=svm), not the best"
    )
    return parser
