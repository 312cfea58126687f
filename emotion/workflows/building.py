"""Builds a run's manifest and pipeline from its settings."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from emotion.audio import AudioError
from emotion.data.manifest import Manifest
from emotion.data.sources import load_manifest
from emotion.data.usable import read_sequence
from emotion.errors import InputError, require
from emotion.frontends import FRONT_ENDS
from emotion.models.base import EmbeddingModel, SelfFittingModel
from emotion.pipeline.pipeline import DEGRADED_COPIES, Pipeline
from emotion.targets import TARGETS
from emotion.workflows.settings import AugmentSettings, PipelineSettings
from emotion.workflows.start import StartingModel


def build_manifest(settings: PipelineSettings) -> Manifest:
    return load_manifest(
        settings.data,
        settings.cache_folder,
        sequences=not takes_audio(settings),
        ratings=target_of(settings).regression,
    )


def build_pipeline(settings: PipelineSettings, manifest: Manifest, start: StartingModel | None = None) -> Pipeline:
    target = target_of(settings)
    labels = target.names_in(manifest) or ["any"]
    if start:
        return start.pipeline(labels)
    pipeline = Pipeline(
        labels=labels,
        frontend=_frontend_settings(settings, manifest),
        model=settings.model,
        level=bool(settings.prepare.level),
        voiced_parts=bool(settings.prepare.voiced_parts),
        seed=settings.seed,
        target=target.kind,
    )
    model, name = pipeline.model, f"The model '{settings.model['kind']}'"
    if isinstance(model, SelfFittingModel):
        passes_gradients = isinstance(model, EmbeddingModel) or not pipeline.frontend.learns_by_gradients
        require(
            isinstance(model, EmbeddingModel) or not target.regression, f"{name} only classifies. Use meslin or lstm."
        )
        require(passes_gradients, f"{name} takes no gradient steps, so it needs frontend.trainable_layers=0.")
    else:
        require([*model.parameters()], f"{name} cannot be fitted: it has no parameters, and is not a SelfFittingModel.")
    return pipeline


def target_of(settings: PipelineSettings) -> Any:
    """The class of the target. Clustering has none of its own."""
    return TARGETS.factory(TARGETS.complete(getattr(settings, "target", {"kind": "classes"}), "names")["kind"])


def takes_audio(settings: PipelineSettings) -> bool:
    kind = settings.frontend.get("kind")
    return not isinstance(kind, str) or getattr(FRONT_ENDS.factory(kind), "takes_audio", True)


def chosen_copies(augment: AugmentSettings, pipeline: Pipeline) -> tuple[Sequence[float], int]:
    """The speeds of the plain copies, and the number of degraded ones."""
    usual_speeds, usual = pipeline.usual_copies()
    has_folders = augment.noise is not None or augment.rooms is not None
    speeds = usual_speeds if augment.speeds is None else augment.speeds
    degraded = (DEGRADED_COPIES if has_folders else usual) if augment.copies is None else augment.copies
    require(pipeline.takes_audio or not (speeds or degraded), "Augmented copies are made of audio, not of sequences.")
    require(degraded or not has_folders, "augment.noise and augment.rooms need augment.copies of 1 or more.")
    return speeds, degraded


def _frontend_settings(settings: PipelineSettings, manifest: Manifest) -> dict[str, Any]:
    if takes_audio(settings) or settings.frontend.get("columns", 0) is not None:
        return settings.frontend
    for utterance in manifest.utterances:
        # The audit names the files that cannot be read.
        with suppress(AudioError):
            return settings.frontend | {"columns": read_sequence(utterance.path).shape[1]}
    raise InputError("This front end reads .npy arrays of shape [time, columns], and the data hold none.")
