"""`emotion plot`: a recording's waveform, voiced parts and features in one picture."""

import argparse

from emotion.audio import AudioError, decode
from emotion.cli.summary import say
from emotion.errors import require
from emotion.evaluation.signal_plot import LONGEST_SECONDS, SAMPLE_RATE, SHORTEST_SECONDS, signal_figure
from emotion.files import atomically, write_errors


def run(arguments: argparse.Namespace) -> None:
    audio, out = arguments.audio, arguments.out
    require(out.suffix.lower() == ".png", f"The picture is a PNG file, so its name must end in .png, unlike {out}.")
    samples = decode(audio, SAMPLE_RATE, longest=LONGEST_SECONDS)
    if len(samples) < SHORTEST_SECONDS * SAMPLE_RATE:
        raise AudioError(audio, f"too short: a plot needs {SHORTEST_SECONDS} s")
    with write_errors(out):
        require(not (out.exists() and out.samefile(audio)), f"{out} is the recording itself. Choose another name.")
        with atomically(out) as draft:
            signal_figure(samples, audio.name).savefig(draft, format="png")
    say(f"Wrote {out}")
