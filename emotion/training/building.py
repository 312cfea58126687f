"""From a run's settings to its manifest and its pipeline."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from emotion.audio import AudioError
from emotion.data.manifest import Manifest
from emotion.data.reading import read_sequence
from emotion.data.sources import load_manifest
from emotion.errors import InputError, require
from emotion.models.base import SelfFittingModel
from emotion.models.lstm import LSTM
from emotion.pipeline.pipeline import Pipeline
from emotion.training.settings import PipelineSettings


def build_manifest(settings: PipelineSettings) -> Manifest:
    return load_manifest(settings.data, settings.cache_folder, sequences=settings.takes_sequences)


def build_pipeline(settings: PipelineSettings, manifest: Manifest, labels: Sequence[str]) -> Pipeline:
    pipeline = Pipeline(
        labels=labels,
        frontend=_frontend_settings(settings, manifest),
        model=settings.model,
        level=settings.prepare.level,
        voiced_parts=settings.prepare.voiced_parts,
        seed=settings.seed,
    )
    require(
        isinstance(pipeline.model, LSTM | SelfFittingModel),
        f"The model '{settings.model['kind']}' cannot be fitted, since it is not a SelfFittingModel.",
    )
    return pipeline


def _frontend_settings(settings: PipelineSettings, manifest: Manifest) -> dict[str, Any]:
    if not settings.takes_sequences or settings.frontend["columns"] is not None:
        return settings.frontend
    for utterance in manifest.utterances:
        # The audit names the files that cannot be read.
        with suppress(AudioError):
            return settings.frontend | {"columns": read_sequence(utterance.path).shape[1]}
    raise InputError("frontend=precomputed reads .npy arrays of shape [time, columns], and the data hold none.")
