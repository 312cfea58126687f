"""`emotion check`: the checks that training makes, without the training."""

from collections.abc import Sequence

from emotion.data.audit import Audit, require_classes
from emotion.data.manifest import Manifest
from emotion.data.sources import load_manifest
from emotion.data.splits import Columns, Plan, plan_folds
from emotion.frontends import FRONT_ENDS
from emotion.progress import progress_bar
from emotion.training.building import frontend_settings
from emotion.training.settings import TrainSettings


def audit_corpus(settings: TrainSettings) -> Audit:
    manifest = load_manifest(settings.data, settings.cache_folder)
    audit, frontend = Audit(manifest), FRONT_ENDS.build(frontend_settings(settings, manifest))
    with progress_bar("Reading", len(manifest.utterances)) as advance:
        for _ in audit.read(range(len(manifest.utterances)), frontend):
            advance(1)
    return audit


def plan_training(manifest: Manifest, digests: Sequence[str], settings: TrainSettings) -> Plan:
    """The folds, or the reason why these data cannot be trained on under this protocol."""
    require_classes(manifest)
    return plan_folds(Columns.of(manifest, digests, settings.seed), settings.protocol)
