"""A recording's summary as lines for a terminal, and as a row for a spreadsheet."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from emotion.evaluation.wording import percent, visible
from emotion.inference.summary import Moment, RatedSummary, Summary
from emotion.spreadsheet import FLAGS

NO_SPEECH = "(no speech)"
UNFAMILIAR = "  (unsure: unlike the audio that the model learned from)"


def summary_cells(summary: Summary, labels: Sequence[str]) -> dict[str, object]:
    """A CSV row's cells by heading. With no speech the labels' cells are empty, which spreadsheets sort last."""
    cells: dict[str, object] = {
        "seconds": f"{summary.seconds:.1f}",
        "speech_seconds": f"{summary.speech_seconds:.1f}",
        "familiar": FLAGS[summary.familiar],
    }
    regression = isinstance(summary, RatedSummary)

    def number(value: float | None) -> str | None:
        return None if value is None else rating_text(value) if regression else f"{value:.4f}"

    overall, moments = _parts(summary)
    for label in labels:
        cells |= {f"{kind}_{label}": number(by_label.get(label)) for kind, by_label in overall.items()}
        for kind, by_label in moments.items():
            moment = by_label.get(label)
            cells[f"{kind}_{label}"] = number(moment.value if moment else None)
            cells[f"time_of_{kind}_{label}"] = moment and clock(moment.start)
    return cells


def summary_lines(summary: Summary, labels: Sequence[str]) -> list[str]:
    """The lines for a terminal. The first follows the recording's name."""
    if not summary.has_speech:
        return [NO_SPEECH]
    heading, number = ("rating", rating_text) if isinstance(summary, RatedSummary) else ("label", percent)
    overall, moments = _parts(summary)
    rows = [[heading, *overall, *(word for kind in moments for word in (kind, "at"))]]
    for label in labels:
        own = (by_label[label] for by_label in moments.values())
        texts = (text for moment in own for text in (number(moment.value), clock(moment.start)))
        rows.append([visible(label), *(number(by_label[label]) for by_label in overall.values()), *texts])
    width = max(cell_len(row[0]) for row in rows)
    return [
        f"{summary.speech_seconds:.1f} s of speech in {clock(summary.seconds)}"
        + UNFAMILIAR * (summary.familiar is False),
        *(f"  {set_cell_size(name, width)}" + "".join(f"  {text:>8}" for text in rest) for name, *rest in rows),
    ]


def rating_text(rating: float) -> str:
    return f"{rating:#.4g}".rstrip(".")


def clock(seconds: float) -> str:
    """A time as H:MM:SS. It always has hours, since a spreadsheet would read 1:02 as an hour and two minutes."""
    whole = int(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def _parts(summary: Summary) -> tuple[dict[str, dict[str, float]], dict[str, dict[str, Moment]]]:
    """The figures for all the speech, and the moments, each by their kind and then by label."""
    if isinstance(summary, RatedSummary):
        return {"mean": summary.means}, {"peak": summary.peaks, "trough": summary.troughs}
    return {"share": summary.shares, "mean": summary.means}, {"peak": summary.peaks}
