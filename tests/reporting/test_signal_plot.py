import io
import warnings

import numpy as np
import pytest

from emotion.reporting.signal_plot import signal_figure


def beep():
    """A second of faint noise, with 500 Hz from 0.4 to 0.6 s."""
    time = np.arange(16000) / 16000
    tone = 0.3 * np.sin(2 * np.pi * 500 * time) * (abs(time - 0.5) < 0.1)
    return (tone + 1e-5 * np.random.default_rng(0).standard_normal(16000)).astype(np.float32)


@pytest.fixture(scope="module")
def panels():
    return {axes.get_title("left"): axes for axes in signal_figure(beep(), "beep").axes[:5]}


def test_panels_share_the_time_axis_and_name_their_units(panels):
    assert list(panels) == ["Waveform", "RASTA-PLP spectrum", "RASTA-PLP cepstra", "MFCC", "Lyon cochleagram"]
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
