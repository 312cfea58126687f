"""`emotion check`: the checks that training makes, without the training."""

from collections.abc import Sequence

from emotion.data.audit import Audit, require_classes
from emotion.data.manifest import Manifest
from emotion.data.overlaps import Overlaps
from emotion.data.protocols import Columns
from emotion.data.splits import Plan, plan_folds
from emotion.evaluation.grouping import chosen_columns
from emotion.progress import progress_bar
from emotion.workflows.building import build_manifest, build_pipeline, chosen_copies, target_of
from emotion.workflows.settings import TrainSettings


def audit_corpus(settings: TrainSettings) -> Audit:
    manifest = build_manifest(settings)
    audit, pipeline = Audit(manifest), build_pipeline(settings, manifest)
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
) -> Plan:
    """The folds, or the reason why these data cannot be trained on, such as the loss of an `expected` label."""
    if not target_of(settings).regression:
        require_classes(manifest, expected)
    return plan_folds(Columns.of(manifest, digests, settings.seed, overlaps), settings.protocol)
