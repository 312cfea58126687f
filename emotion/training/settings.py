"""A run's settings as typed, plain data. `conf/` holds their defaults and says what each means."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from emotion.errors import require
from emotion.folders import absolute_path

#: Plain copies at other speeds gain the LSTM several points, and MESLiN too little to pay for encoding them.
LSTM_SPEEDS = (0.9, 1.1)
COPIES, MOST_COPIES = 2, 30


@dataclass
class Preparation:
    level: bool
    voiced_parts: bool


@dataclass
class AugmentSettings:
    copies: int | None
    noise: str | None
    rooms: str | None
    speeds: list[float] | None

    def __post_init__(self) -> None:
        require(all(0.5 <= speed <= 2 for speed in self.speeds or ()), "augment.speeds must lie between 0.5 and 2.")
        require(0 <= (self.copies or 0) <= MOST_COPIES, f"augment.copies must lie between 0 and {MOST_COPIES}.")


@dataclass
class CorpusSettings:
    """What every verb that encodes a corpus needs."""

    data: dict[str, Any]
    trainer: dict[str, Any]
    seed: int
    skip_bad_files: bool
    cache_dir: str | None
    cache_gigabytes: float

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, "seed must lie between 0 and 4,294,967,295.")
        require(self.cache_gigabytes >= 0, "cache_gigabytes cannot be negative.")

    @property
    def cache_folder(self) -> Path:
        if self.cache_dir is None:
            return platformdirs.user_cache_path("emotion")
        return absolute_path(self.cache_dir)


@dataclass
class PipelineSettings(CorpusSettings):
    prepare: Preparation
    frontend: dict[str, Any]
    model: dict[str, Any]

    @property
    def takes_sequences(self) -> bool:
        return self.frontend.get("kind") == "precomputed"


@dataclass
class TrainSettings(PipelineSettings):
    protocol: dict[str, Any]
    augment: AugmentSettings

    def __post_init__(self) -> None:
        super().__post_init__()
        augment = self.augment
        if augment.speeds is None:
            lstm_on_audio = self.model.get("kind") == "lstm" and not self.takes_sequences
            augment.speeds = [*LSTM_SPEEDS] if lstm_on_audio else []
        has_folders = augment.noise is not None or augment.rooms is not None
        if augment.copies is None:
            augment.copies = COPIES if has_folders or (self.prepare.level and not self.takes_sequences) else 0
        require(not (augment.speeds and self.takes_sequences), "augment.speeds changes audio, not sequences.")
        require(not (augment.copies and self.takes_sequences), "Degraded copies are made of audio, not of sequences.")
        require(augment.copies or not has_folders, "augment.noise and augment.rooms need augment.copies of 1 or more.")


@dataclass
class EvaluateSettings(CorpusSettings):
    model_path: str
    #: A corpus's config may ask for a preparation, but a saved model has its own.
    prepare: Any = None


@dataclass
class ClusterSettings(PipelineSettings):
    clusters: int | None
    most_clusters: int
    components: int
    remove_speaker_means: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = {
            "clusters": 1 if self.clusters is None else self.clusters,
            "most_clusters": self.most_clusters,
            "components": self.components,
        }
        for name, count in counts.items():
            require(1 <= count <= 256, f"{name} must lie between 1 and 256.")


SETTINGS: dict[str, type[CorpusSettings]] = {
    "train": TrainSettings,
    "evaluate": EvaluateSettings,
    "cluster": ClusterSettings,
}
