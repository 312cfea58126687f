import csv

import numpy as np


def predictions(run):
    with (run.folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def probabilities(rows):
    return np.array([[float(value) for column, value in row.items() if column.startswith("p_")] for row in rows])


def listing(folder):
    """The rows of a table of a <speaker>/<label>/ folder."""
    return [[path, path.parent.name, path.parents[1].name] for path in sorted(folder.rglob("*.wav"))]


def table(path, rows, header=("path", "label", "speaker")):
    """Write a table, and return the overrides that select it."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return "data=table", f"data.path={path}"
