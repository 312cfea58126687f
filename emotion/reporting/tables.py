"""The tables that the terminal and the report both show, as text made from `metrics.json`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from emotion.errors import listing
from emotion.evaluation.wording import decimal, figure, measure, percent, span

MOST_RATING_COLUMNS = 3
BY_UTTERANCE = "*"

Metrics = Mapping[str, Any]


class Row(NamedTuple):
    name: str
    cells: list[str]
    #: What its bar shows.
    score: float
    interval: Sequence[float] = ()


class Table(NamedTuple):
    title: str
    #: The heading of the names, then those of the cells.
    header: list[str]
    rows: list[Row]
    hints: Sequence[str] = ()
    #: The columns of cells, counted from 0, that are left out where there is little room.
    minor: Collection[int] = ()
    #: What its bars show, where the headings do not tell.
    legend: str = ""


def parts(metrics: Metrics) -> Table:
    """The scores of which the run's is the mean."""
    if "recall" in metrics:
        rows = [Row(label, [percent(recall)], recall) for label, recall in metrics["recall"].items()]
        hint = f"UAR, the unweighted average recall, is their mean. Chance is {percent(chance(metrics))}."
        return Table("By class", ["Class", "Recall"], rows, [hint, *_untested(metrics, metrics, "")])
    rows = []
    for name, ccc in metrics["ccc"].items():
        ends, pearson, rmse = (metrics[key][name] for key in ("ccc_interval", "pearson", "rmse"))
        rows.append(Row(name, [decimal(ccc), span(ends, decimal), decimal(pearson), figure(rmse)], ccc, ends))
    hint = "The concordance correlation, CCC, is 1 for exact ratings and 0 for chance. RMSE is in each rating's units."
    return Table("By rating", ["Rating", "CCC", "95% interval", "Pearson", "RMSE"], rows, [hint], minor=[2])


def chance(scores: Metrics) -> float:
    """The best score without listening."""
    return 1 / len(scores["recall"]) if "recall" in scores else 0


def breakdowns(metrics: Metrics) -> list[Table]:
    """Beside a starting model, by corpus, by `report.by`, and against the raters, where the run has those."""
    tables = [_alternatives(metrics)] if "start_from" in metrics else []
    tables += [_with_intervals(metrics, "corpus", metrics["corpora"], "corpus")] if len(metrics["corpora"]) > 1 else []
    tables += [_with_intervals(metrics, name, groups, "value") for name, groups in metrics["by"].items()]
    return [*tables, _raters(metrics)] if metrics["raters"] else tables


def plain(metrics: Metrics, groups: Sequence[Metrics], noun: str) -> Table:
    """The table by speaker or by fold."""
    kind, rows = measure(metrics), []
    for group in groups:
        cells = [kind.text(group[kind.key]), *_details(group).values(), f"{group['predictions']:,}"]
        rows.append(Row(str(group[noun]), cells, group[kind.key]))
    hint = kind.within.format(noun)
    header = [noun.capitalize(), kind.name, *_details(groups[0]), "Tested"]
    return Table(f"By {noun}", header, rows, [hint], minor=range(1, len(header) - 2) if len(header) > 4 else ())


def _with_intervals(metrics: Metrics, noun: str, groups: Sequence[Metrics], key: str) -> Table:
    kind, rows, hints = measure(metrics), [], []
    for group in groups:
        name, ends = "(not given)" if group[key] is None else group[key], group[kind.interval_key]
        mark = BY_UTTERANCE * (group["interval_resamples"] != "speakers")
        cells = [kind.text(group[kind.key]), span(ends, kind.text) + mark, *_details(group).values()]
        rows.append(Row(name, [*cells, f"{group['speakers']:,}", f"{group['predictions']:,}"], group[kind.key], ends))
        hints += _untested(group, metrics, f" in {name}") if key == "corpus" else []
    if any(len(group.get("recall", ())) < len(metrics.get("recall", ())) for group in groups):
        hints.insert(
            0, "Each UAR covers only the classes tested in its group, so the rows are not directly comparable."
        )
    if any(group["interval_resamples"] != "speakers" for group in groups):
        hints.append(f"{BY_UTTERANCE} Fewer than two named speakers: this says nothing of how speakers differ.")
    header = [noun[:1].upper() + noun[1:], kind.name, "95% interval", *_details(groups[0]), "Speakers", "Tested"]
    return Table(f"By {noun}", header, rows, hints, minor=range(2, len(header) - 2))


def _details(group: Metrics) -> dict[str, str]:
    """The figures beside a group's score, by their headings."""
    if "recall" in group:
        return {"Chance": percent(chance(group))}
    if "accuracy" in group:
        return {"Accuracy": percent(group["accuracy"])}
    shown = group["ccc"] if 1 < len(group["ccc"]) <= MOST_RATING_COLUMNS else {}
    return {name: decimal(ccc) for name, ccc in shown.items()}


def _untested(scores: Metrics, metrics: Metrics, where: str) -> list[str]:
    labels = [label for label in metrics.get("labels", ()) if label not in scores["recall"]]
    return [f"Not tested{where}: {listing(labels)}."] if labels else []


def _alternatives(metrics: Metrics) -> Table:
    kind, others, start = measure(metrics), metrics["alternatives"], metrics["start_from"]
    models = {"This model": metrics, "Starting model alone": others.get("start"), "New model alone": others["new"]}
    rows = []
    for name, each in models.items():
        if each:
            score, ends = each[kind.key], each[kind.interval_key]
            gain = f"{_points(each['gain'])} ({span(each['gain_interval'], _points)})" if "gain" in each else ""
            rows.append(Row(name, [kind.text(score), span(ends, kind.text), gain], score, ends))
    hints = [f"All on the same folds and utterances. This model is {start['model']} and these data together."]
    if "start" not in others:
        hints.append("The starting model alone has no score, as it knows fewer than two of these labels.")
    elif len(start["matched"]) < len(metrics["labels"]):
        hints.append("The starting model alone is always wrong on the labels that are new to it.")
    if not start["heard"]:
        hints.append("Its training audio was not found here. Whether it has heard these speakers cannot be checked.")
    return Table("Beside the alternatives", ["Model", kind.name, "95% interval", "Gain over it"], rows, hints, [1])


def _points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def _raters(metrics: Metrics) -> Table:
    kind, rows = measure(metrics), []
    for name, each in metrics["raters"].items():
        alpha = "–" if each["alpha"] is None else decimal(each["alpha"])
        cells = [kind.text(each["model"]), kind.text(each["raters"]), alpha, f"{each['utterances']:,}"]
        rows.append(Row(name, cells, each["model"], [each["raters"]] * 2))
    hints = [
        f"The model and one rater at a time, each scored by {kind.against_raters}.",
        "Alpha is Krippendorff's, among the raters alone: 1 is full agreement and 0 is chance.",
    ]
    header = ["Judged", "Model", "One rater", "Alpha", "Utterances"]
    return Table("Beside the raters", header, rows, hints, legend="The model, with a tick for one rater")
