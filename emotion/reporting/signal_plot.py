"""One picture of what each front end makes of a recording."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from torch import Tensor
from torch.nn.functional import pad

from emotion.audio import Samples
from emotion.evaluation.wording import visible
from emotion.frontends.lyon import Lyon
from emotion.frontends.mfcc import MFCC
from emotion.frontends.pitch import Pitch
from emotion.frontends.rasta_plp import RastaPLP, band_centres
from emotion.pipeline.level import LEVEL
from emotion.pipeline.voiced import Part, VoicedParts

SAMPLE_RATE = 16000
SHORTEST_SECONDS, LONGEST_SECONDS = 0.1, 60
LONGEST_TITLE = 70
FREQUENCY_TICKS = [250, 500, 1000, 2000, 4000, 7000]
WAVE_COLOUR, VOICED_COLOUR = "#1f4fa8", "#fbdca8"
#: The frames of pitch and intensity are 10 ms apart. Their Kaiser window is Praat's for a lowest pitch of 75 Hz.
STEP, WINDOW, KAISER_BETA = 160, 1366, 20.24
SILENCE_DECIBELS, SHOWN_DECIBELS = -120, 70


@torch.inference_mode()
def signal_figure(samples: Samples, title: str, start: float = 0.0) -> Figure:
    """Seven panels on one time axis, which begins at `start` seconds. The front ends have their default settings."""
    figure = Figure(figsize=(10, 13), dpi=100, layout="constrained")
    figure.suptitle(legible(title), parse_math=False, usetex=False)
    panels = figure.subplots(7, sharex=True)
    batch = torch.from_numpy(samples)[None], torch.tensor([len(samples)])
    _waveform(panels[0], samples, VoicedParts(SAMPLE_RATE).find(*batch)[0], start)
    _prosody(panels[1], panels[2], batch[0][0], start)
    _rasta(panels[3], panels[4], *batch, start)
    _mfcc(panels[5], *batch, start)
    _cochleagram(panels[6], *batch, start)
    panels[6].set(xlim=(start, start + len(samples) / SAMPLE_RATE), xlabel="Time (s)")
    panels[6].ticklabel_format(axis="x", useOffset=False)
    figure.align_ylabels(panels)
    return figure


def _waveform(axes: Axes, samples: Samples, parts: list[Part], start: float) -> None:
    for first, stop in parts:
        axes.axvspan(start + first / SAMPLE_RATE, start + stop / SAMPLE_RATE, color=VOICED_COLOUR, linewidth=0)
    axes.plot(start + np.arange(len(samples)) / SAMPLE_RATE, samples, color=WAVE_COLOUR, linewidth=0.5)
    key = Patch(color=VOICED_COLOUR, label="voiced parts" if parts else "no voiced part")
    axes.legend(handles=[key], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0, borderaxespad=0.3)
    axes.set_title("Waveform", loc="left")
    axes.set_ylabel("Amplitude (full scale)")


def _prosody(upper: Axes, lower: Axes, waveform: Tensor, start: float) -> None:
    """Frame t is centred t·10 ms into the waveform. Intensity is its variance under the window, in decibels."""
    padded = pad(waveform.double() - waveform.double().mean(), (WINDOW // 2, WINDOW // 2))
    window = torch.kaiser_window(WINDOW, periodic=False, beta=KAISER_BETA, dtype=torch.float64)
    frames, window = padded.unfold(0, WINDOW, STEP), window / window.sum()
    power = (frames.square() @ window - (frames @ window).square()).clamp(min=10 ** (SILENCE_DECIBELS / 10))
    levelled = (padded * LEVEL / power.max().sqrt()).float()
    track = Pitch(SAMPLE_RATE, WINDOW, STEP)(levelled[None], torch.tensor([len(frames)]))
    times = start + np.arange(len(frames)) * STEP / SAMPLE_RATE

    hertz = torch.where(track.voicing > 0.5, track.octaves.exp2(), torch.nan).flatten()
    upper.plot(times, hertz.numpy(), ".", color=WAVE_COLOUR, markersize=4)
    upper.set(ylabel="Frequency (Hz)", ylim=(0, 1.15 * max(float(hertz.nan_to_num().max()), 200)))
    upper.set_title("Pitch", loc="left")
    decibels = 10 * power.log10().numpy()
    lower.plot(times, decibels, color=WAVE_COLOUR)
    lower.set(
        ylabel="dB (full scale)", ylim=(max(decibels.min(), decibels.max() - SHOWN_DECIBELS) - 3, decibels.max() + 3)
    )
    lower.set_title("Intensity", loc="left")
    for axes in (upper, lower):
        axes.grid(axis="y", alpha=0.4)


def _rasta(upper: Axes, lower: Axes, waveforms: Tensor, lengths: Tensor, start: float) -> None:
    rasta = RastaPLP(SAMPLE_RATE)
    first = start + rasta.shortest / 2 / SAMPLE_RATE
    decibels = 10 * rasta.spectrum(waveforms, lengths)[0][0].log10()
    _image(upper, "RASTA-PLP spectrum", "Level (dB)", decibels, first, rasta.hop)
    _mark_frequencies(upper, band_centres(SAMPLE_RATE))
    _cepstra(lower, "RASTA-PLP cepstra", "Liftered ln power", rasta(waveforms, lengths)[0][0], first, rasta.hop)


def _mfcc(axes: Axes, waveforms: Tensor, lengths: Tensor, start: float) -> None:
    mfcc = MFCC(SAMPLE_RATE)
    first = start + float(mfcc.frame_times(lengths, 1)[0])
    _cepstra(axes, "MFCC", "Band sum (dB)", mfcc(waveforms, lengths)[0][0], first, mfcc.hop)


def _cochleagram(axes: Axes, waveforms: Tensor, lengths: Tensor, start: float) -> None:
    lyon = Lyon(SAMPLE_RATE)
    rates = 1e4 * lyon(waveforms, lengths)[0][0].flip(1)
    # A frame is the smoother's output at the end of its block.
    _image(axes, "Lyon cochleagram", "Firing rate (× 10⁻⁴)", rates, start + lyon.hop, lyon.hop)
    _mark_frequencies(axes, lyon.frequencies.flip(0))


def _cepstra(axes: Axes, title: str, unit: str, cepstra: Tensor, first: float, hop: float) -> None:
    """c₀ is left out, since it would take up the whole range of colours."""
    _image(axes, title, unit, cepstra[:, 1:], first, hop, signed=True)
    axes.set_ylabel("Coefficient")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 5, 10]))


def _image(axes: Axes, title: str, unit: str, frames: Tensor, first: float, hop: float, signed: bool = False) -> None:
    """[time, rows], with frame 0 centred at `first` seconds and the rows numbered from 1 upwards."""
    values = frames.numpy().T
    low, high = np.quantile(np.abs(values) if signed else values, [0.005, 0.995])
    high = max(high, low + 1e-3)
    image = axes.imshow(
        values,
        cmap="RdBu_r" if signed else "magma",
        vmin=-high if signed else low,
        vmax=high,
        extent=(first - hop / 2, first + (len(frames) - 0.5) * hop, 0.5, len(values) + 0.5),
        origin="lower",
        aspect="auto",
    )
    axes.figure.colorbar(image, ax=axes, label=unit, pad=0.01, aspect=12)
    axes.set_title(title, loc="left")


def _mark_frequencies(axes: Axes, frequencies: Tensor) -> None:
    rows = np.interp(FREQUENCY_TICKS, frequencies.numpy(), np.arange(len(frequencies)) + 1)
    axes.set_yticks(rows, map(str, FREQUENCY_TICKS))
    axes.set_ylabel("Frequency (Hz)")


def legible(title: str) -> str:
    """The title with escapes for what the font cannot draw, cut to the figure's width."""
    font = get_font(findfont(FontProperties()))
    text = "".join(letter if font.get_char_index(ord(letter)) else ascii(letter)[1:-1] for letter in visible(title))
    return text if len(text) <= LONGEST_TITLE else f"{text[: LONGEST_TITLE - 1]}…"
