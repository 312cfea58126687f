"""What the LightningModules share: validation, testing, prediction and saving."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lightning
import numpy as np
from scipy.special import log_softmax

from emotion.evaluation.calibration import Evidence, apply_calibration, calibrate
from emotion.inference.model_file import save_model
from emotion.pipeline.pipeline import Pipeline
from emotion.training.examples import StoredExamples
from emotion.training.samplers import Batch
from emotion.training.scoring import batch_evidence, gather_evidence, learn_familiarity

if TYPE_CHECKING:
    from emotion.training.datamodule import SpeechDataModule


class PipelineModule(lightning.LightningModule):
    """Runs the stages of a pipeline that follow its frozen prefix, on batches from a `SpeechDataModule`.

    It logs `validation/loss`, `validation/uar` and that score's standard error `validation/uar_error`, and the same
    for `test/`. Its hyperparameters are plain data, from which `load_from_checkpoint` builds the pipeline again.
    """

    def __init__(self, pipeline: Pipeline | Mapping[str, Any], **hyperparameters: Any) -> None:
        super().__init__()
        self.pipeline = (pipeline if isinstance(pipeline, Pipeline) else Pipeline(**pipeline)).train()
        self.save_hyperparameters({"pipeline": self.pipeline.settings, **hyperparameters})
        #: The figures of each finished epoch.
        self.history: list[dict[str, float]] = []
        self._evidence: list[Evidence] = []

    @property
    def training_examples(self) -> StoredExamples:
        loader: Any = self.trainer.train_dataloader
        return loader.dataset.examples

    def forward(self, waveforms: Any, lengths: Any) -> Any:
        """[batch, samples] -> probabilities [batch, classes]."""
        return self.pipeline(waveforms, lengths)

    def validation_step(self, batch: Batch) -> None:
        self._evidence.append(batch_evidence(self.pipeline, batch))

    def test_step(self, batch: Batch) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("validation")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def predict_step(self, batch: Batch) -> dict[str, np.ndarray]:
        """The `probabilities` of some `utterances`, which index `datamodule.corpus.manifest.utterances`."""
        evidence = batch_evidence(self.pipeline, batch)
        probabilities = evidence.judged(self.pipeline.familiarity).probabilities
        return {"utterances": evidence.by_recording(evidence.utterances), "probabilities": probabilities}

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
            held_out = gather_evidence(self.pipeline, corpus.examples(fold.validation), self.device)
            apply_calibration(self.pipeline, calibrate(held_out, self.pipeline.familiarity, training.targets.unique()))
        if self.global_rank == 0:
            save_model(Path(path), corpus.saved_model(self.pipeline, np.union1d(fold.training, fold.validation)))
        self.to(self.device).train()

    def _log_scores(self, stage: str) -> None:
        """Every rank has scored all the utterances. Each class weighs the same."""
        evidence, self._evidence = Evidence.joined(self._evidence), []
        logits, targets = evidence.judged(self.pipeline.familiarity).logits, evidence.by_recording(evidence.targets)
        weights = 1 / np.bincount(targets)[targets] / len(np.unique(targets))
        uar = float(weights @ (logits.argmax(1) == targets))
        loss = -float(weights @ log_softmax(logits, axis=1)[np.arange(len(targets)), targets])
        error = float(np.sqrt(max(0, uar * (1 - uar)) * weights @ weights))
        self.log_dict({f"{stage}/loss": loss, f"{stage}/uar": uar}, prog_bar=True, sync_dist=True)
        self.log(f"{stage}/uar_error", error, sync_dist=True)
