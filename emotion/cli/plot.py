"""`emotion plot`: a recording's waveform, pitch, intensity and features in one picture."""

import argparse

from emotion.audio import AudioError, decode
from emotion.cli.outputs import require_output
from emotion.cli.summary import say
from emotion.errors import require
from emotion.files import atomically, write_errors
from emotion.reporting.signal_plot import LONGEST_SECONDS, SAMPLE_RATE, SHORTEST_SECONDS, signal_figure


def run(arguments: argparse.Namespace) -> None:
    audio, out, start, end = arguments.audio, arguments.out, arguments.start, arguments.end
    require_output(out, ".png", audio)
    require(start >= 0, f"--start must be 0 or more seconds, not {start:g}.")
    require(end is None or end > start, f"--end must come after --start, which is {start:g} s.")
    try:
        samples = decode(audio, SAMPLE_RATE, start, end, LONGEST_SECONDS)
    except AudioError as error:
        if error.cause.startswith("too long"):
            raise AudioError(audio, f"{error.cause}. Choose a stretch with --start and --end") from None
        raise
    if len(samples) < SHORTEST_SECONDS * SAMPLE_RATE:
        raise AudioError(audio, f"too short: a plot needs {SHORTEST_SECONDS} s")
    with write_errors(out), atomically(out) as draft:
        signal_figure(samples, audio.name, start).savefig(draft, format="png")
    say(f"Wrote {out}")
