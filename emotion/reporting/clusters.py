"""The clusters of a corpus: their members, their typical files, and how they relate to any labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from emotion.data.manifest import Utterance
from emotion.evaluation.wording import common_folder
from emotion.reporting.pages import write_page
from emotion.reporting.scatter import scatter_map
from emotion.spreadsheet import write_csv

TYPICAL_FILES = 5


@dataclass(frozen=True, eq=False)
class Clusters:
    utterances: Sequence[Utterance]
    #: [utterances, clusters]: log p(utterance, cluster).
    scores: np.ndarray
    #: [utterances, components]
    points: np.ndarray

    @classmethod
    def ranked(cls, utterances: Sequence[Utterance], scores: np.ndarray, points: np.ndarray) -> Self:
        """The clusters, with the largest first."""
        sizes = np.bincount(scores.argmax(1), minlength=scores.shape[1])
        return cls(utterances, scores[:, np.argsort(-sizes, kind="stable")], points)

    @cached_property
    def members(self) -> np.ndarray:
        """Each utterance's cluster."""
        return self.scores.argmax(1)

    def metrics(self) -> dict[str, Any]:
        from sklearn.metrics import normalized_mutual_info_score

        labels = [utterance.label for utterance in self.utterances]
        labelled = None not in labels
        return {
            "clusters": self.scores.shape[1],
            "nmi": float(normalized_mutual_info_score(labels, self.members)) if labelled else None,
            "labels": sorted(set(filter(None, labels))),
            "folder": common_folder(utterance.path for utterance in self.utterances),
            "groups": [self._group(cluster) for cluster in range(self.scores.shape[1])],
        }

    def write_csv(self, path: Path) -> None:
        places = np.pad(self.points, [(0, 0), (0, 1)])[:, :2]
        probabilities = np.exp(self.scores.max(1) - np.logaddexp.reduce(self.scores, axis=1))
        rows = zip(self.utterances, self.members, probabilities, places, strict=True)
        write_csv(
            path,
            ["path", "speaker", "label", "cluster", "probability", "x", "y", "start", "end"],
            (
                [each.path, each.speaker, each.label, cluster, probability, *place, each.start, each.end]
                for each, cluster, probability, place in rows
            ),
        )

    def write_report(
        self, path: Path, metrics: Mapping[str, Any], record: Mapping[str, Any], embeddings: np.ndarray
    ) -> None:
        names = [f"cluster {cluster}" for cluster in self.members]
        drawn = scatter_map(embeddings.__getitem__, self.utterances, names)
        write_page(path, "clusters.html", metrics=metrics, record=record, map=drawn)

    def _group(self, cluster: int) -> dict[str, Any]:
        rows = np.flatnonzero(self.members == cluster)
        typical = [self.utterances[row] for row in rows[np.argsort(-self.scores[rows, cluster])[:TYPICAL_FILES]]]
        labels = Counter(label for row in rows.tolist() if (label := self.utterances[row].label) is not None)
        return {
            "cluster": cluster,
            "size": len(rows),
            "typical": [{"path": str(each.path), "start": each.start} for each in typical],
            "by_label": dict(labels.most_common()),
        }
