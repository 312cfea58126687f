import io
import warnings

import numpy as np
import pytest

from emotion.data.voice import Voice, speak
from emotion.reporting.signal_plot import signal_figure


def beep():
    """A second of faint noise, with 500 Hz from 0.4 to 0.6 s."""
    time = np.arange(16000) / 16000
    tone = 0.3 * np.sin(2 * np.pi * 500 * time) * (abs(time - 0.5) < 0.1)
    return (tone + 1e-5 * np.random.default_rng(0).standard_normal(16000)).astype(np.float32)


@pytest.fixture(scope="module")
def panels():
    return {axes.get_title("left"): axes for axes in signal_figure(beep(), "beep").axes[:7]}


def test_panels_share_the_time_axis_and_name_their_units(panels):
    assert list(panels) == [
        "Waveform",
        "Pitch",
        "Intensity",
        "RASTA-PLP spectrum",
        "RASTA-PLP cepstra",
        "MFCC",
        "Lyon cochleagram",
    ]
    assert all(axes.get_xlim() == (0, 1) and axes.get_ylabel() for axes in panels.values())
    assert all(image.colorbar.ax.get_ylabel() for axes in panels.values() for image in axes.images)


def test_the_voiced_part_is_marked(panels):
    (span,) = panels["Waveform"].patches
    assert (span.get_x(), span.get_width()) == pytest.approx((0.4, 0.2), abs=0.005)


@pytest.mark.parametrize("title", ["RASTA-PLP spectrum", "Lyon cochleagram"])
def test_a_tone_appears_at_its_time_and_frequency(panels, title):
    axes = panels[title]
    values = axes.images[0].get_array()
    left, right, bottom, _ = axes.images[0].get_extent()
    times = left + (np.arange(values.shape[1]) + 0.5) * (right - left) / values.shape[1]
    assert times[np.diff(values.mean(0), prepend=values[:, 0].mean()).argmax()] == pytest.approx(0.4, abs=0.02)
    row = bottom + 0.5 + values[:, np.searchsorted(times, 0.5)].argmax()
    assert axes.get_yticklabels()[abs(axes.get_yticks() - row).argmin()].get_text() == "500"


@pytest.mark.parametrize(
    ("name", "shown"), [("$x^$.wav", "$x^$.wav"), ("é\n怒.wav", r"é\n\u6012.wav"), ("a" * 200, "a" * 69 + "…")]
)
def test_silence_is_drawn_without_warnings_under_any_name(name, shown):
    with warnings.catch_warnings(action="error"):
        figure = signal_figure(np.zeros(1600, np.float32), name)
        figure.savefig(io.BytesIO(), dpi=20)
    assert figure.get_suptitle() == shown
    assert figure.axes[0].get_legend().get_texts()[0].get_text() == "no voiced part"


@pytest.mark.parametrize("voice", [Voice(pitch=100, level=0.9), Voice(pitch=260, level=0.001)])
def test_pitch_and_intensity_agree_with_praat(voice):
    samples = np.pad(speak(voice, 1.5), 4000)
    sound = pytest.importorskip("parselmouth").Sound(samples.astype(float), 16000)
    (times, hertz), (_, decibels) = (axes.lines[0].get_data() for axes in signal_figure(samples, "").axes[1:3])
    pitch, intensity = sound.to_pitch(0.01), sound.to_intensity(75, 0.01)
    expected = np.array([pitch.get_value_at_time(time) for time in times])
    assert np.mean(np.isnan(hertz) == np.isnan(expected)) > 0.9
    assert np.nanquantile(np.abs(12 * np.log2(hertz / expected)), 0.95) < 0.5
    # Praat takes full scale for 1 Pa, and counts from 20 µPa.
    expected = np.array([intensity.get_value(time) for time in times]) + 20 * np.log10(2e-5)
    assert np.quantile(np.abs(decibels - expected)[expected > np.nanmax(expected) - 30], 0.95) < 1
