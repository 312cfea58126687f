"""The starting model of `start_from`: what a run takes from it, and what the saved model keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from emotion.data.audit import Audit
from emotion.data.label_checks import twin_labels
from emotion.data.spelling import uniform
from emotion.errors import listing, require
from emotion.evaluation.flat_settings import as_text, dotted
from emotion.inference.model_file import SavedModel, load_model
from emotion.models import MODELS
from emotion.models.base import ABSENT, LinearForm
from emotion.models.meslin.blending import Prior
from emotion.models.meslin.model import MESLiN
from emotion.pipeline.pipeline import Pipeline
from emotion.targets import Classes
from emotion.workflows.settings import Preparation, TrainSettings

LINEAR_HEAD = "model=meslin with model.kernels=1 and model.covariance=shared"


@dataclass(frozen=True)
class StartingModel:
    name: str
    saved: SavedModel
    form: LinearForm
    #: The run's settings, with the starting model's preparation, front end and encoder.
    settings: TrainSettings

    @classmethod
    def of(cls, settings: TrainSettings) -> "StartingModel | None":
        if (name := settings.start_from) is None:
            return None
        require(settings.target.get("kind") == Classes.kind, "start_from works with labels only, not with ratings.")
        saved = load_model(Path(name))
        # A fine-tuned encoder learns no more.
        pipeline = saved.pipeline.requires_grad_(False)
        require(not pipeline.target.regression, f"start_from needs a model of labels, and {name} predicts ratings.")
        form = pipeline.model.linear_form() if isinstance(pipeline.model, MESLiN) else None
        require(form, f"start_from needs a linear head ({LINEAR_HEAD}), and {name} has another.")
        assert form
        return cls(name, saved, form, _adopted(settings, pipeline))

    def pipeline(self, labels: Sequence[str]) -> Pipeline:
        """The starting model's stages and their weights, under an unfitted head for these labels."""
        pipeline = self.saved.pipeline.copy_to_train()
        pipeline.labels, pipeline.target, encoder = list(labels), Classes(labels), pipeline.model.encoder
        pipeline.settings |= {"labels": list(labels), "model": self.settings.model}
        pipeline.model = pipeline.untrained_model()
        pipeline.model.encoder = encoder
        require(pipeline.model.linear_form(), f"start_from needs a linear head: {LINEAR_HEAD}.")
        return pipeline

    def matches(self, labels: Sequence[str]) -> dict[str, str]:
        """A map from the labels that the starting model has learned, in some spelling, to its own name for each."""
        intercepts = zip(self.saved.pipeline.labels, self.form.intercept.tolist(), strict=True)
        own = {uniform(label): label for label, intercept in intercepts if intercept > ABSENT / 2}
        twins = twin_labels(sorted({*own, *labels}))
        spare = {twins.get(spelling, spelling): label for spelling, label in own.items() if spelling not in labels}
        found = {label: own.get(label) or spare.pop(twins.get(label, label), None) for label in labels}
        return {label: match for label, match in found.items() if match}

    def prior(self, labels: Sequence[str]) -> Prior:
        matches, own = self.matches(labels), self.saved.pipeline.labels
        return Prior.of(self.form, torch.tensor([[matches.get(label) == each for each in own] for label in labels]))

    def heard(self, audit: Audit) -> np.ndarray:
        """A mask of the usable utterances that it has heard, with those that overlap them."""
        groups = audit.overlaps.groups
        return np.isin(groups, groups[self.saved.heard_clips(audit.usable_clips())])

    def facts(self, audit: Audit) -> dict[str, Any]:
        """The starting model's entry in `metrics.json`."""
        return {
            "model": self.name,
            "digest": self.saved.digest,
            "matched": self.matches(audit.manifest.labels),
            "heard": int(self.heard(audit).sum()),
        }

    def notes(self, labels: Sequence[str]) -> list[str]:
        matches = self.matches(labels)
        pairs = [label if label == own else f"{label} (its {own})" for label, own in matches.items()]
        lists = {
            f"Labels matched with those of {self.name}": pairs or ["none"],
            "Labels that are new to it": [label for label in labels if label not in matches],
            "Its labels that the data lack, and so the new model too": [
                label for label in self.saved.pipeline.labels if label not in matches.values()
            ],
        }
        notes = [f"{title}: {listing(names, 50)}." for title, names in lists.items() if names]
        return notes + ["The starting model was trained on synthetic data."] * self.saved.synthetic

    def continued(self, new: SavedModel) -> SavedModel:
        """The new model, which has in effect heard the starting model's training audio too."""
        old = self.saved
        return replace(
            new,
            training_digests=old.training_digests | new.training_digests,
            sketch=old.sketch.joined(new.sketch) if old.sketch and new.sketch else new.sketch,
            synthetic=old.synthetic or new.synthetic,
        )


def _adopted(settings: TrainSettings, pipeline: Pipeline) -> TrainSettings:
    """The user's settings, completed with the starting model's. Any that conflict with those are refused."""
    own = pipeline.settings
    prepare = Preparation(own["level"], bool(own["voiced_parts"]))
    encoder = {name: own["model"][name] for name in ("kind", *pipeline.model.encoder_settings)}
    fixed: dict[str, Any] = dotted({"prepare": vars(prepare), "frontend": own["frontend"], "model": encoder})
    fixed["frontend.trainable_layers"] = 0
    chosen = dotted({"prepare": vars(settings.prepare), "frontend": settings.frontend, "model": settings.model})
    for name, value in chosen.items():
        is_free = value is None or (name.startswith("model.") and name not in fixed)
        shown, wanted, found = name.removesuffix(".kind"), as_text(value), as_text(fixed.get(name))
        require(
            is_free or value == fixed.get(name) or wanted == found,
            f"start_from keeps the preparation, front end and encoder of {settings.start_from}, with {shown}={found}. "
            f"Leave out {shown}={wanted}, or train without start_from.",
        )
    model = MODELS.complete(settings.model | encoder, "task")
    return replace(settings, prepare=prepare, frontend=own["frontend"], model=model)
