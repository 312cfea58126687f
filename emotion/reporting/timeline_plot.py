"""A picture of how a recording's label changes, or its ratings do, over time."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from emotion.inference.answers import Span, mean_probabilities, merged
from emotion.reporting.signal_plot import WAVE_COLOUR, legible

MOST_ROWS = 20
LONGEST_LABEL = 30
NO_SPEECH_COLOUR = "#e4e4e4"
BAR_COLOUR = "#d9480f"


def timeline_figure(spans: Sequence[Span], labels: Sequence[str], title: str) -> Figure:
    """A row for each label, shaded by its probability and marked where it wins. Of very many, the likeliest."""
    overall = mean_probabilities(spans)
    likeliest = sorted(labels, key=lambda label: -overall.get(label, 0))[:MOST_ROWS]
    rows = [label for label in labels if label in likeliest]
    figure = Figure(figsize=(10, 1.8 + 0.35 * len(rows)), dpi=100, layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        [spans[0].start, *(span.end for span in spans)],
        np.arange(len(rows) + 1) - 0.5,
        [[span.probabilities.get(label, np.nan) for span in spans] for label in rows],
        cmap=colormaps["Blues"].with_extremes(bad=NO_SPEECH_COLOUR),
        vmin=0,
        vmax=1,
    )
    won = [span for span in merged(spans) if span.label in rows]
    heights = [rows.index(str(span.label)) for span in won]
    axes.hlines(heights, [span.start for span in won], [span.end for span in won], BAR_COLOUR, linewidth=4)
    axes.set_yticks(range(len(rows)), map(_brief, rows), parse_math=False, usetex=False)
    axes.set(xlabel="Time (s)", ylim=(len(rows) - 0.5, -0.5))
    figure.suptitle(legible(title), parse_math=False, usetex=False)
    figure.colorbar(mesh, ax=axes, label="Probability", pad=0.01)
    keys = [Patch(color=BAR_COLOUR, label="most probable"), Patch(color=NO_SPEECH_COLOUR, label="no speech")]
    axes.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
    return figure


def ratings_figure(spans: Sequence[Span], ranges: Mapping[str, tuple[float, float]], title: str) -> Figure:
    """A panel for each rating, over the range that it had in training. Of very many, the first."""
    rows = list(ranges)[:MOST_ROWS]
    figure = Figure(figsize=(10, 1.2 + 1.4 * len(rows)), dpi=100, layout="constrained")
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    edges = [spans[0].start, *(span.end for span in spans)]
    pauses = [(span.start, span.end - span.start) for span in merged(spans) if not span.has_speech]
    for axes, name in zip(panels, rows, strict=True):
        axes.broken_barh(pauses, (0, 1), color=NO_SPEECH_COLOUR, linewidth=0, transform=axes.get_xaxis_transform())
        ratings = [span.values.get(name, np.nan) for span in spans]
        axes.stairs(ratings, edges, baseline=None, color=WAVE_COLOUR, linewidth=2.5)
        lowest, highest = ranges[name]
        if 0 < (margin := 0.05 * (highest - lowest)) < np.inf:
            axes.set_ylim(lowest - margin, highest + margin)
        axes.set_title(_brief(name), loc="left", parse_math=False, usetex=False)
    panels[-1].set(xlabel="Time (s)", xlim=(edges[0], edges[-1]))
    figure.suptitle(legible(title), parse_math=False, usetex=False)
    key = Patch(color=NO_SPEECH_COLOUR, label="no speech")
    panels[0].legend(handles=[key], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    return figure


def _brief(label: str) -> str:
    return legible(label if len(label) <= LONGEST_LABEL else f"{label[:LONGEST_LABEL]}…")
