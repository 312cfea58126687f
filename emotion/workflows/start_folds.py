"""The folds of a run with `start_from`: they test only audio that the starting model has not heard."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emotion.data.protocols import Columns
from emotion.data.splits import Fold, Plan, plan_folds
from emotion.errors import require
from emotion.evaluation.wording import counted

FOLDS_WITHOUT_SPEAKERS = 5


def plan_from_start(columns: Columns, protocol: Mapping[str, Any], heard: np.ndarray) -> Plan:
    """The plan of folds. `heard` masks the utterances that the starting model has heard, which only serve training."""
    plan = _plan(columns, protocol)
    if not heard.any():
        return plan
    folds = [_unheard(fold, heard) for fold in plan.folds if not heard[fold.test].all()]
    require(
        folds,
        "The starting model has heard all the audio that would be tested, so there is no score to give. "
        "Add new recordings, or train without start_from.",
    )
    tested = np.concatenate([fold.test for fold in folds])
    voices = columns.speakers[heard]
    note = (
        f"The starting model has heard {heard.sum():,} of these {counted(len(heard), 'utterance')}, in some form. "
        "They are learned from, but neither tested nor used to calibrate."
    )
    left = f", of which {len(folds)} had audio to test" if len(folds) < len(plan.folds) else ""
    shares_speakers = plan.shares_speakers or bool(np.isin(columns.speakers[tested], voices).any())
    return Plan(folds, plan.description + left, shares_speakers, [*plan.notes, note])


def _plan(columns: Columns, protocol: Mapping[str, Any]) -> Plan:
    """The protocol's folds or, where there is no second speaker to leave out, folds of utterances."""
    if protocol.get("kind") != "speakers" or len(columns.manifest.speakers) > 1:
        return plan_folds(columns, protocol)
    largest = int(np.bincount(columns.labels[np.unique(columns.overlaps.groups, return_index=True)[1]]).max())
    require(largest > 1, "No class has two distinct utterances, so nothing can be tested. Label more.")
    # scikit-learn warns of a class with fewer utterances than there are folds.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        plan = plan_folds(columns, {**protocol, "kind": "kfold", "folds": min(largest, FOLDS_WITHOUT_SPEAKERS)})
    return replace(plan, notes=["With fewer than two named speakers, the folds are protocol=kfold's.", *plan.notes])


def _unheard(fold: Fold, heard: np.ndarray) -> Fold:
    test = fold.test[~heard[fold.test]]
    divisions = [
        Fold(np.union1d(each.training, each.validation[known]), each.validation[~known], test)
        for each in (fold, *fold.rotations)
        for known in [heard[each.validation]]
    ]
    first, *others = [each for each in divisions if len(each.validation)] or divisions[:1]
    return replace(first, rotations=tuple(others))
