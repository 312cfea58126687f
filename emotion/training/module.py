"""What the LightningModules share: validation, testing, prediction and saving."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lightning
import numpy as np
import torch

from emotion.errors import require
from emotion.evaluation.calibration import PieceScores, apply_calibration, calibrate
from emotion.inference.model_file import save_model
from emotion.inference.restoring import require_safe_to_build
from emotion.pipeline.pipeline import Pipeline
from emotion.training.cache import fingerprint
from emotion.training.examples import StoredExamples
from emotion.training.samplers import Batch
from emotion.training.scoring import fit_scaling, learn_familiarity, score_batch, score_examples

if TYPE_CHECKING:
    from emotion.training.datamodule import SpeechDataModule


class PipelineModule(lightning.LightningModule):
    """Runs the stages of a pipeline that follow its frozen prefix, on batches from a `SpeechDataModule`.

    It logs `validation/loss`, `validation/uar` and that score's standard error `validation/uar_error`, and the same
    for `test/`, with `ccc` in place of `uar` for ratings. Its hyperparameters are plain data, from which
    `load_from_checkpoint` builds the pipeline again.
    """

    def __init__(self, pipeline: Pipeline | Mapping[str, Any], **hyperparameters: Any) -> None:
        super().__init__()
        if not isinstance(pipeline, Pipeline):
            require_safe_to_build(pipeline)
            pipeline = Pipeline(**pipeline)
        self.pipeline = pipeline.train()
        self.save_hyperparameters({"pipeline": self.pipeline.settings, **hyperparameters})
        #: The metrics of each finished epoch.
        self.history: list[dict[str, float]] = []
        self._scored: list[PieceScores] = []

    @property
    def training_examples(self) -> StoredExamples:
        loader: Any = self.trainer.train_dataloader
        return loader.dataset.examples

    def forward(self, waveforms: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """[batch, samples] -> probabilities [batch, classes]."""
        return self.pipeline(waveforms, lengths)

    def setup(self, stage: str) -> None:
        own, theirs = self.pipeline, getattr(getattr(self.trainer, "datamodule", None), "pipeline", self.pipeline)
        same_stages = own.frozen_stages() == theirs.frozen_stages() != [] or fingerprint(own) == fingerprint(theirs)
        require(
            same_stages and (own.labels, own.target.kind) == (theirs.labels, theirs.target.kind),
            "The DataModule was built for other labels or other frozen stages. Give it the module's pipeline.",
        )

    def on_train_start(self) -> None:
        fit_scaling(self.pipeline, self.training_examples)
        self.pipeline.target.learn(self.training_examples.utterance_targets(), self.pipeline.model.recipe)

    def validation_step(self, batch: Batch) -> None:
        self._scored.append(score_batch(self.pipeline, batch))

    def test_step(self, batch: Batch) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("validation")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def predict_step(self, batch: Batch) -> dict[str, np.ndarray]:
        """The `probabilities` or `ratings` of some `utterances`, which index the `corpus.manifest` of the data."""
        scored = score_batch(self.pipeline, batch)
        answers = self.pipeline.target.answers(torch.from_numpy(scored.raw_predictions(self.pipeline).logits)).numpy()
        return {"utterances": scored.by_recording(scored.utterances), self.pipeline.target.answer_name: answers}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]

    def save(self, path: str | Path, datamodule: "SpeechDataModule") -> None:
        """Calibrate the pipeline on the validation speakers, and write a file for `emotion predict`."""
        datamodule.setup("validate")
        corpus, fold = datamodule.corpus, datamodule.fold
        assert fold
        training = corpus.examples(fold.training)
        learn_familiarity(self.pipeline, training, self.device)
        if len(fold.validation):
            held_out = score_examples(self.pipeline, corpus.examples(fold.validation, adapted=False), self.device)
            apply_calibration(self.pipeline, calibrate(held_out, self.pipeline, training.targets))
        if self.global_rank == 0:
            save_model(Path(path), corpus.saved_model(self.pipeline, np.union1d(fold.training, fold.validation)))
        self.to(self.device).train()

    def _log_scores(self, stage: str) -> None:
        """Log the epoch's loss and score. Every rank has scored all the utterances."""
        scored, self._scored, target = PieceScores.joined(self._scored), [], self.pipeline.target
        loss, score, error = target.metrics(
            scored.raw_predictions(self.pipeline).logits, scored.by_recording(scored.targets)
        )
        self.log_dict({f"{stage}/loss": loss, f"{stage}/{target.score_name}": score}, prog_bar=True, sync_dist=True)
        self.log(f"{stage}/{target.score_name}_error", error, sync_dist=True)
