"""The DataModule: a corpus through the pipeline's frozen prefix once, and loaders for one of its folds."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import lightning
import numpy as np
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch.utils.data import DataLoader

from emotion.data.manifest import Manifest
from emotion.data.protocols import Columns
from emotion.data.splits import Fold, plan_folds
from emotion.errors import require, require_range
from emotion.folders import cache_folder
from emotion.pipeline.pipeline import Pipeline
from emotion.training.augmentation import Augmentation
from emotion.training.cache import trim
from emotion.training.corpus import CorpusOptions, EncodedCorpus, Placement
from emotion.training.encoding import Preprocessing
from emotion.training.samplers import Batch, BatchSampler, RandomCrops, WholeRecordings

BY_SPEAKER = {"kind": "speakers", "validation_share": 0.2}


class SpeechDataModule(lightning.LightningDataModule):
    """Training, validation and test utterances of a manifest, by default with no speaker in two of them.

    `setup` decodes the audio, makes augmented copies and runs the frozen stages on the Trainer's device, and keeps the
    result in the cache. If the front end learns by gradients, batches are waveforms, and each is augmented afresh.
    `predict` serves the test utterances or, with `fold=None`, all. `conf/train.yaml` describes the other arguments.
    A `preprocessing` takes the place of `augmentation`, and also says how long recordings are cut.
    """

    def __init__(
        self,
        manifest: Manifest,
        pipeline: Pipeline,
        *,
        protocol: Mapping[str, Any] = BY_SPEAKER,
        fold: int | None = 0,
        augmentation: Augmentation | None = None,
        adapt: Literal["none", "speakers"] = "none",
        batch_size: int | None = None,
        cache_dir: str | Path | None = None,
        cache_gigabytes: float = 20,
        skip_bad_files: bool = False,
        batch_seconds: float | None = None,
        seed: int = 0,
        preprocessing: Preprocessing | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters({"protocol": BY_SPEAKER | dict(protocol), "fold": fold, "adapt": adapt, "seed": seed})
        require(adapt in ("none", "speakers"), "adapt must be none or speakers.")
        self.manifest, self.pipeline = manifest, pipeline
        self.batch_size = pipeline.model.recipe.batch_size if batch_size is None else batch_size
        require_range("batch_size", self.batch_size, 1, whole=True)
        self.preprocessing = preprocessing or Preprocessing(augmentation or Augmentation(*pipeline.usual_copies()))
        self.options = CorpusOptions(cache_folder(cache_dir), cache_gigabytes, skip_bad_files, batch_seconds, seed)
        self.fold: Fold | None = None
        self._corpus: EncodedCorpus | None = None

    @property
    def corpus(self) -> EncodedCorpus:
        """The encoded corpus. Outside a Trainer, the first use encodes it on the CPU."""
        return self._corpus or self.encode(SingleDeviceStrategy())

    def encode(self, placement: Placement) -> EncodedCorpus:
        if not self._corpus:
            self._corpus = EncodedCorpus(self.manifest, self.pipeline, self.preprocessing, self.options, placement)
            if self.hparams["adapt"] == "speakers":
                self._corpus.adapt()
        return self._corpus

    def setup(self, stage: str) -> None:
        corpus = self.encode(self.trainer.strategy) if self.trainer else self.corpus
        unknown = set(self.pipeline.target.names_in(corpus.manifest)) - set(self.pipeline.labels)
        require(stage == "predict" or not unknown, f"The pipeline's labels lack {', '.join(sorted(unknown))}.")
        self.fold = self.fold or self._chosen_fold(corpus.columns)

    def with_fold(self, fold: Fold) -> Self:
        """Another division of the same encoded corpus."""
        other = copy(self)
        other._corpus, other.fold = self.corpus, fold
        return other

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.fold
        examples, trainer = self.corpus.examples(self.fold.training), self.trainer
        if not self.pipeline.learns_by_gradients:
            return self._loader(WholeRecordings(examples))
        recipe, frontend = replace(self.pipeline.model.recipe, batch_size=self.batch_size), self.pipeline.frontend
        if frontend.learns_by_gradients:
            require(not recipe.truncation, "model.truncation needs a frozen front end.")
            samples = round((recipe.crop or 0) * frontend.hop * frontend.sample_rate)
            recipe = replace(recipe, crop=max(samples, frontend.shortest) if samples else None)
        ranks = {"ranks": trainer.world_size, "rank": trainer.global_rank} if trainer else {}
        sampler = RandomCrops(examples, recipe, not frontend.learns_by_gradients, seed=self.options.seed, **ranks)
        return self._loader(sampler)

    def val_dataloader(self) -> DataLoader[Batch] | list[DataLoader[Batch]]:
        assert self.fold
        return self._originals(self.fold.validation) if len(self.fold.validation) else []

    def test_dataloader(self) -> DataLoader[Batch]:
        assert self.fold
        return self._originals(self.fold.test)

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self.test_dataloader()

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if not (self.trainer and self.trainer.training and self.pipeline.frontend.learns_by_gradients):
            return batch
        pipeline: Any = self.trainer.lightning_module.pipeline
        with torch.autocast(batch.sequences.device.type, enabled=False):
            waveforms, lengths = self.preprocessing.augmentation.random_variants(
                (batch.sequences[..., 0], batch.lengths), pipeline
            )
        return batch._replace(sequences=waveforms[..., None], lengths=lengths)

    def close(self) -> None:
        """Let the encodings be evicted, and bring the cache back within its limit."""
        if self._corpus:
            self._corpus.cache.close()
        self._corpus = None
        trim(self.options.cache_dir, self.options.cache_gigabytes)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the corpus. A spawned rank finds the encodings in the cache."""
        return vars(self) | {"_corpus": None}

    def _chosen_fold(self, columns: Columns) -> Fold:
        everything = self.corpus.everything
        if (number := self.hparams["fold"]) is None:
            return Fold(everything, everything[:0], everything)
        folds = plan_folds(columns, self.hparams["protocol"]).folds
        require_range("fold", number, 0, len(folds) - 1, whole=True)
        return folds[number]

    def _originals(self, utterances: np.ndarray) -> DataLoader[Batch]:
        return self._loader(WholeRecordings(self.corpus.examples(utterances).originals()))

    def _loader(self, sampler: BatchSampler) -> DataLoader[Batch]:
        return sampler.loader(pin_memory=self.trainer is not None and self.trainer.strategy.root_device.type == "cuda")
