"""How every output of a comparison words its figures, its searches and its notes."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from emotion.errors import listing
from emotion.evaluation import wording
from emotion.evaluation.intervals import resampled_unit
from emotion.evaluation.ranking import Estimate, Ranking, Row
from emotion.evaluation.run_settings import overrides
from emotion.evaluation.search import Search, searches
from emotion.evaluation.wording import counted

SEARCH_NOTE = (
    "In a search, each fold takes the setting that is best on its own validation data, and the test predictions are "
    "pooled. The best of the single settings' test scores is too high."
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A ranking with its searches."""

    ranking: Ranking

    @cached_property
    def _searched(self) -> tuple[list[Search], dict[Row, str]]:
        return searches(self.ranking)

    @property
    def searches(self) -> list[Search]:
        return self._searched[0]

    @property
    def scale(self) -> int:
        return 100 if self.ranking.measure.in_per_cent else 1

    @property
    def score_name(self) -> str:
        return self.ranking.measure.name + (" (%)" if self.scale == 100 else "")

    @property
    def has_seeds(self) -> bool:
        return any(len(row.runs) > 1 for row in self.ranking.rows)

    @property
    def against(self) -> str:
        ranking = self.ranking
        return f"against #{ranking.rank(ranking.reference)}" if ranking.chosen_reference else "against the best"

    def number(self, value: float | None, sign: str = "") -> str:
        return "" if value is None else f"{self.scale * value:{sign}z.{1 if self.scale == 100 else 3}f}"

    def span(self, estimate: Estimate, sign: str = "") -> str:
        return f"[{self.number(estimate.low, sign)}, {self.number(estimate.high, sign)}]"

    def with_span(self, estimate: Estimate, sign: str = "") -> str:
        return f"{self.number(estimate.value, sign)} {self.span(estimate, sign)}"

    def difference(self, row: Row) -> str:
        if row in self.ranking.differences:
            return self.with_span(self.ranking.differences[row], "+")
        return "" if row is self.ranking.reference else "other test audio"

    def times_chosen(self, row: Row) -> str:
        found = (f"{each.times_chosen[row]}/{len(each.choices)}" for each in self.searches if row in each.rows)
        return next(found, "")

    def search_name(self, search: Search) -> str:
        """A search's name. It lists its rows by their ranks, unless it has them all."""
        ranks = sorted(map(self.ranking.rank, search.rows))
        which = "" if len(ranks) == len(self.ranking.rows) else f" ({listing([f'#{rank}' for rank in ranks], 6)})"
        return f"Search over {len(ranks)} settings{which}{' [adapted]' * search.adapted}"

    def final_setting(self, search: Search) -> str:
        own = {name: value for name, value in self.ranking.own(search.final).items() if name != "seed"}
        return " ".join(overrides(own)) or f"#{self.ranking.rank(search.final)}"

    @property
    def adapted_note(self) -> list[str]:
        return [f"[adapted]: {wording.ADAPTED}."] if any(row.adapted for row in self.ranking.rows) else []

    @property
    def caveats(self) -> list[str]:
        return [*self.ranking.caveats, *self.adapted_note]

    @property
    def interval_note(self) -> str:
        units = {resampled_unit(row.predictions) for row in self.ranking.rows}
        unit = "speakers" if units == {"speakers"} else "utterances (fewer than two named speakers)"
        seeds = " and the spread of the seeds" * self.has_seeds
        return f"In brackets: 95% intervals, which allow for the choice of test {unit}{seeds}."

    @property
    def search_caveats(self) -> list[str]:
        """Notes on the folds, seeds and rows that the searches could not use."""
        notes = []
        for search in self.searches:
            name = self.search_name(search)
            if blind := sum(choice.validation is None for choice in search.choices):
                notes.append(f"{name}: {counted(blind, 'fold')} had no validation data, and took the first setting.")
            if any(len(row.runs) > len(search.seeds) for row in search.rows):
                notes.append(f"{name}: it uses only the seeds that all of them have ({listing(search.seeds)}).")
        ranks = defaultdict(list)
        for row in self.ranking.ranked if len(self.ranking.rows) > 1 else ():
            if cause := self._searched[1].get(row):
                ranks[cause].append(f"#{self.ranking.rank(row)}")
        return [*notes, *(f"In no search: {listing(own)} ({cause})." for cause, own in ranks.items())]
