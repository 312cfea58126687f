"""Answers on standard output, as a table, JSON or CSV."""

import csv
import json
import os
import stat
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Literal

from rich.cells import cell_len, set_cell_size

from emotion.cli.summary_forms import NO_SPEECH, UNFAMILIAR, rating_text, summary_cells, summary_lines
from emotion.evaluation.wording import counted, percent, visible
from emotion.inference.answers import Explanation, Prediction, Span
from emotion.inference.summary import Summary
from emotion.spreadsheet import FLAGS, guarded

#: The table sums the rest in one row.
MOST_CUES = 6
#: Of a rating in the table. It fits -0.001234.
NUMBER_WIDTH = 9

Form = Literal["table", "json", "csv"]
Cells = dict[str, object]


class Output:
    """Prints each answer as it comes. `labels` names the classes or, with `regression`, the ratings."""

    def __init__(self, labels: Sequence[str], form: Form, regression: bool = False, cues: Sequence[str] = ()) -> None:
        self.labels, self.form, self.regression, self.cues = labels, form, regression, cues
        self.begun = False

    def answer(self, name: str, answer: Prediction | Explanation, channel: int | None = None) -> None:
        prediction, explanation = (answer.answer, answer) if isinstance(answer, Explanation) else (answer, None)
        {"table": self._table, "json": self._json, "csv": self._csv}[self.form](
            _about(name, channel), prediction, explanation
        )
        self._end()

    def summary(self, name: str, summary: Summary, channel: int | None = None) -> None:
        if self.form == "json":
            print(json.dumps(_about(name, channel) | asdict(summary)))
        elif self.form == "csv":
            self._csv_row(_about(name, channel) | summary_cells(summary, self.labels))
        else:
            print("\n" * self.begun + visible(with_channel(name, channel)), end=": ")
            print(*summary_lines(summary, self.labels), sep="\n")
        self._end()

    def note(self, text: str) -> None:
        print(visible(text), file=sys.stdout if self.form == "table" else sys.stderr)

    def _end(self) -> None:
        self.begun = True
        sys.stdout.flush()

    def _json(self, about: Cells, answer: Prediction, explanation: Explanation | None) -> None:
        reasons = {"intercept": explanation.intercept, "cues": explanation.cues} if explanation else {}
        print(json.dumps({**about, **asdict(answer), **reasons}))

    def _csv(self, about: Cells, answer: Prediction, explanation: Explanation | None) -> None:
        cells = about | ({} if self.regression else {"predicted": answer.label})
        cells |= self._cells("predicted_" if self.regression else "p_", answer.values)
        if isinstance(answer, Span):
            cells |= {"start": answer.start, "end": answer.end}
        cells["familiar"] = FLAGS[answer.familiar]
        if explanation:
            cells |= self._cells("intercept_", explanation.intercept)
            for cue in self.cues:
                cells |= self._cells("cue_", explanation.cues.get(cue, {}), f": {cue}")
        self._csv_row(cells)

    def _csv_row(self, cells: Cells) -> None:
        header, values = zip(*cells.items(), strict=True)
        for row in [values] if self.begun else [header, values]:
            csv.writer(sys.stdout, lineterminator="\n").writerow(visible(guarded(cell)) for cell in row)

    def _cells(self, prefix: str, values: Mapping[str, float], suffix: str = "") -> dict[str, float | None]:
        return {prefix + label + suffix: values.get(label) for label in self.labels}

    def _table(self, about: Cells, answer: Prediction, explanation: Explanation | None) -> None:
        place = {"channel": str(about["channel"])} if "channel" in about else {}
        if isinstance(answer, Span):
            place |= {"start": f"{answer.start:.2f}", "end": f"{answer.end:.2f}"}
        if not self.begun:
            self._row([*place], self.labels if self.regression else ["label", "probability"], "path")
        if not answer.has_speech:
            cells = [NO_SPEECH]
        elif answer.label is None:
            cells = [*map(rating_text, answer.values.values())]
        else:
            cells = [answer.label, percent(answer.probabilities[answer.label])]
        self._row([*place.values()], cells, f"{about['path']}{UNFAMILIAR * (answer.familiar is False)}")
        if explanation and answer.has_speech:
            self._reasons(explanation, len(place))

    def _reasons(self, explanation: Explanation, indent: int) -> None:
        """Print each term's part in the ratings, or in the lead of the label over the next most probable class."""
        best, *others = sorted(self.labels, key=lambda label: -sum(each[label] for each in explanation.terms))
        rival = others[0] if others else best

        def shown(term: Mapping[str, float]) -> list[float]:
            return list(term.values()) if self.regression else [term[best] - term[rival]]

        rows = [(cue, shown(term)) for cue, term in explanation.cues.items()]
        # Ratings may be on any scales, so a cue is ranked by its share of each.
        totals = [sum(map(abs, column)) or 1 for column in zip(*(row for _, row in rows), strict=True)]
        rows.sort(key=lambda row: -sum(abs(value) / total for value, total in zip(row[1], totals, strict=True)))
        if len(rest := [row for _, row in rows[MOST_CUES:]]) > 1:
            rows[MOST_CUES:] = [(counted(len(rest), "other cue"), [*map(sum, zip(*rest, strict=True))])]
        if not self.regression:
            print(visible(f"  log odds against {rival}:"))
        for cue, values in [*rows, ("intercept", shown(explanation.intercept))]:
            cells = [f"{value:+.3f}" for value in values] if self.regression else ["", f"{values[0]:+.2f}"]
            self._row([""] * indent, cells, f"  {cue}")

    def _row(self, place: Sequence[str], cells: Sequence[str], name: str) -> None:
        if self.regression:
            widths = [max(cell_len(visible(label)), NUMBER_WIDTH) for label in self.labels]
            widths[0] = max(widths[0], len(NO_SPEECH))
        else:
            widths = [max(cell_len(visible(label)) for label in [*self.labels, NO_SPEECH]), len("probability")]
        texts = [*map(visible, cells), *[""] * (len(widths) - len(cells))]
        padded = [" " * (width - cell_len(text)) + text for text, width in zip(texts, widths, strict=True)]
        if not self.regression:
            padded[0] = set_cell_size(texts[0], widths[0])
        print(*(f"{text:>8}" for text in place), *padded, visible(name), sep="  ")


def with_channel(name: str, channel: int | None) -> str:
    return name if channel is None else f"{name}, channel {channel}"


def mark_as_utf8(texts: Iterable[str]) -> None:
    """Begin with a byte-order mark if Excel would garble these texts without it. Only a new file gets one, no pipe."""
    if all(map(str.isascii, texts)):
        return
    with suppress(OSError):
        status = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            sys.stdout.write("\ufeff")


def _about(name: str, channel: int | None) -> Cells:
    return {"path": name} if channel is None else {"path": name, "channel": channel}
