"""`emotion plot`: a recording's waveform, voiced parts and features in one picture."""

import argparse

from emotion.audio import AudioError, decode
from emotion.cli.outputs import require_output
from emotion.cli.summary import say
from emotion.files import atomically, write_errors
from emotion.reporting.signal_plot import LONGEST_SECONDS, SAMPLE_RATE, SHORTEST_SECONDS, signal_figure


def run(arguments: argparse.Namespace) -> None:
    audio, out = arguments.audio, arguments.out
    require_output(out, ".png", audio)
    samples = decode(audio, SAMPLE_RATE, longest=LONGEST_SECONDS)
    if len(samples) < SHORTEST_SECONDS * SAMPLE_RATE:
        raise AudioError(audio, f"too short: a plot needs {SHORTEST_SECONDS} s")
    with write_errors(out), atomically(out) as draft:
        signal_figure(samples, audio.name).savefig(draft, format="png")
    say(f"Wrote {out}")
