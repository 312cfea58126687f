"""Answers on standard output, as a table, JSON or CSV."""

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Literal

from rich.cells import cell_len, set_cell_size

from emotion.evaluation.spreadsheet import FLAGS, guarded
from emotion.evaluation.wording import counted, percent, visible
from emotion.inference.answers import Explanation, Prediction, Span

NO_SPEECH = "(no speech)"
UNFAMILIAR = "  (unsure: unlike the audio that the model learned from)"
#: The table sums the rest in one row.
MOST_CUES = 6
#: Of a rating in the table. It fits -0.001234.
NUMBER_WIDTH = 9

Form = Literal["table", "json", "csv"]


class Output:
    """Prints each answer as it comes. `labels` names the classes or, with `rated`, the ratings."""

    def __init__(self, labels: Sequence[str], form: Form, rated: bool = False, cues: Sequence[str] = ()) -> None:
        self.labels, self.form, self.rated, self.cues = labels, form, rated, cues
        self.begun = False

    def answer(self, name: str, answer: Prediction | Explanation) -> None:
        said, why = (answer.answer, answer) if isinstance(answer, Explanation) else (answer, None)
        {"table": self._table, "json": self._json, "csv": self._csv}[self.form](name, said, why)
        self.begun = True
        sys.stdout.flush()

    def note(self, text: str) -> None:
        print(visible(text), file=sys.stdout if self.form == "table" else sys.stderr)

    def _json(self, name: str, answer: Prediction, why: Explanation | None) -> None:
        reasons = {"baseline": why.baseline, "cues": why.cues} if why else {}
        print(json.dumps({"path": name, **asdict(answer), **reasons}))

    def _csv(self, name: str, answer: Prediction, why: Explanation | None) -> None:
        cells: dict[str, object] = {"path": name} if self.rated else {"path": name, "predicted": answer.label}
        cells |= self._cells("predicted_" if self.rated else "p_", answer.values)
        if isinstance(answer, Span):
            cells |= {"start": answer.start, "end": answer.end}
        cells["familiar"] = FLAGS[answer.familiar]
        if why:
            cells |= self._cells("baseline_", why.baseline)
            for cue in self.cues:
                cells |= self._cells("cue_", why.cues.get(cue, {}), f": {cue}")
        header, values = zip(*cells.items(), strict=True)
        for row in [values] if self.begun else [header, values]:
            csv.writer(sys.stdout, lineterminator="\n").writerow(visible(guarded(cell)) for cell in row)

    def _cells(self, prefix: str, values: Mapping[str, float], suffix: str = "") -> dict[str, float | None]:
        return {prefix + label + suffix: values.get(label) for label in self.labels}

    def _table(self, name: str, answer: Prediction, why: Explanation | None) -> None:
        times = (f"{answer.start:.2f}", f"{answer.end:.2f}") if isinstance(answer, Span) else ()
        if not self.begun:
            self._row(
                ("start", "end") if times else (), self.labels if self.rated else ["label", "probability"], "path"
            )
        if not answer.has_speech:
            cells = [NO_SPEECH]
        elif answer.label is None:
            cells = [f"{rating:#.4g}".rstrip(".") for rating in answer.values.values()]
        else:
            cells = [answer.label, percent(answer.probabilities[answer.label])]
        self._row(times, cells, name + UNFAMILIAR * (answer.familiar is False))
        if why and answer.has_speech:
            self._reasons(why)

    def _reasons(self, why: Explanation) -> None:
        """Each term's part in the ratings, or in the lead of the label over the next most probable class."""
        best, *others = sorted(self.labels, key=lambda label: -sum(each[label] for each in why.terms))
        rival = others[0] if others else best

        def shown(term: Mapping[str, float]) -> list[float]:
            return list(term.values()) if self.rated else [term[best] - term[rival]]

        rows = [(cue, shown(term)) for cue, term in why.cues.items()]
        # Ratings may be on any scales, so a cue is ranked by its share of each.
        totals = [sum(map(abs, column)) or 1 for column in zip(*(row for _, row in rows), strict=True)]
        rows.sort(key=lambda row: -sum(abs(value) / total for value, total in zip(row[1], totals, strict=True)))
        if len(rest := [row for _, row in rows[MOST_CUES:]]) > 1:
            rows[MOST_CUES:] = [(counted(len(rest), "other cue"), [*map(sum, zip(*rest, strict=True))])]
        if not self.rated:
            print(visible(f"  log odds against {rival}:"))
        for cue, values in [*rows, ("baseline", shown(why.baseline))]:
            cells = [f"{value:+.3f}" for value in values] if self.rated else ["", f"{values[0]:+.2f}"]
            self._row((), cells, f"  {cue}")

    def _row(self, times: Sequence[str], cells: Sequence[str], name: str) -> None:
        if self.rated:
            widths = [max(cell_len(visible(label)), NUMBER_WIDTH) for label in self.labels]
            widths[0] = max(widths[0], len(NO_SPEECH))
        else:
            widths = [max(cell_len(visible(label)) for label in [*self.labels, NO_SPEECH]), len("probability")]
        texts = [*map(visible, cells), *[""] * (len(widths) - len(cells))]
        padded = [" " * (width - cell_len(text)) + text for text, width in zip(texts, widths, strict=True)]
        if not self.rated:
            padded[0] = set_cell_size(texts[0], widths[0])
        print(*(f"{time:>8}" for time in times), *padded, visible(name), sep="  ")
