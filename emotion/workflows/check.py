"""`emotion check`: the checks that training makes, without the training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emotion.data.audit import Audit, require_classes
from emotion.data.manifest import Manifest
from emotion.data.overlaps import Overlaps
from emotion.data.protocols import Columns
from emotion.data.splits import Plan, plan_folds
from emotion.evaluation.grouping import chosen_columns
from emotion.progress import progress_bar
from emotion.workflows.building import build_manifest, build_pipeline, chosen_copies, target_of
from emotion.workflows.settings import TrainSettings
from emotion.workflows.start import StartingModel
from emotion.workflows.start_folds import plan_from_start


def audit_corpus(settings: TrainSettings, start: StartingModel | None = None) -> Audit:
    manifest = build_manifest(settings)
    audit, pipeline = Audit(manifest), build_pipeline(settings, manifest, start)
    chosen_columns(manifest.utterances, settings.report.by)
    chosen_copies(settings.augment, pipeline)
    with progress_bar("Reading", len(manifest.utterances)) as advance:
        for _ in audit.read(range(len(manifest.utterances)), pipeline.frontend):
            advance(1)
    return audit


def plan_training(
    manifest: Manifest,
    digests: Sequence[str],
    settings: TrainSettings,
    expected: Sequence[str] = (),
    overlaps: Overlaps | None = None,
    heard: np.ndarray | None = None,
) -> Plan:
    """The folds, or the reason why these data cannot be trained on, such as the loss of an `expected` label."""
    if not target_of(settings).regression:
        require_classes(manifest, expected)
    columns = Columns.of(manifest, digests, settings.seed, overlaps)
    if settings.start_from is None:
        return plan_folds(columns, settings.protocol)
    return plan_from_start(columns, settings.protocol, np.zeros(len(digests), bool) if heard is None else heard)


def plan_audited(audit: Audit, settings: TrainSettings, start: StartingModel | None) -> Plan:
    """The plan for the usable utterances, once all have been read."""
    manifest, heard = audit.usable_manifest(), start.heard(audit) if start else None
    plan = plan_training(manifest, audit.digests(), settings, audit.manifest.labels, audit.overlaps, heard)
    return replace(plan, notes=[*start.notes(manifest.labels), *plan.notes]) if start else plan
