"""A run's settings as typed, plain data. `conf/` holds their defaults and says what each means."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from emotion.errors import require, require_range
from emotion.folders import cache_folder

MOST_COPIES = 30
#: The Trainer's arguments that apply to all work, and those that also apply to a fit without gradient steps.
PLACEMENT = ("accelerator", "devices", "num_nodes", "strategy")
ANY_FIT = ("callbacks", "profiler", "enable_progress_bar", "enable_model_summary", "default_root_dir")
STRATEGIES = ("auto", "ddp", "ddp_spawn", "ddp_find_unused_parameters_true")
#: Those that leave the weights in float32, as prediction needs them.
PRECISIONS = (None, 32, "32", "32-true", 16, "16", "16-mixed", "bf16", "bf16-mixed")


@dataclass
class Preparation:
    #: None, with `start_from`, stands for the starting model's.
    level: bool | None
    voiced_parts: bool | None


@dataclass
class ReportSettings:
    by: Any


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
    batch_seconds: float | None

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, "seed must lie between 0 and 4,294,967,295.")
        require(self.cache_gigabytes >= 0, "cache_gigabytes cannot be negative.")
        require_range("batch_seconds", 1 if self.batch_seconds is None else self.batch_seconds, 0.01, 100_000)
        require(getattr(self, "adapt", "none") in ("none", "speakers"), "adapt must be none or speakers.")
        strategy = self.trainer.get("strategy", "auto")
        require(strategy in STRATEGIES, f"trainer.strategy must be one of {', '.join(STRATEGIES)}.")

    @property
    def cache_folder(self) -> Path:
        return cache_folder(self.cache_dir)


@dataclass
class PipelineSettings(CorpusSettings):
    prepare: Preparation
    frontend: dict[str, Any]
    model: dict[str, Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        is_set = None not in vars(self.prepare).values() or getattr(self, "start_from", None) is not None
        require(is_set, "prepare.level and prepare.voiced_parts must be true or false.")


@dataclass
class TrainSettings(PipelineSettings):
    protocol: dict[str, Any]
    target: dict[str, Any]
    start_from: str | None
    adapt: str
    report: ReportSettings
    augment: AugmentSettings
    optimizer: dict[str, Any]
    scheduler: dict[str, Any] | None
    callbacks: dict[str, Any]
    batch_size: int | None
    frontend_learning_rate: float
    logger: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        trainer = self.trainer
        require(self.start_from != "", "start_from is empty. Name a model, or leave the setting out.")
        require_range("trainer.max_epochs", trainer.get("max_epochs"), 1, whole=True)
        require(trainer.get("precision") in PRECISIONS, "trainer.precision must be null, 32, 16-mixed or bf16-mixed.")
        require_range("frontend_learning_rate", self.frontend_learning_rate, 0, 10)
        require(
            not trainer.get("logger"), "Choose loggers by logger=NAME, or add one by '+logger.NAME={_target_:CLASS}'."
        )
        if trainer.pop("logger", None) is False:
            self.logger = {}


@dataclass
class EvaluateSettings(CorpusSettings):
    model_path: str
    adapt: str
    report: ReportSettings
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


def launched_processes() -> int:
    """How many torchrun or srun has started. A Slurm batch script is one process, whatever its SLURM_NTASKS."""
    return int(os.environ.get("WORLD_SIZE" if "TORCHELASTIC_RUN_ID" in os.environ else "SLURM_STEP_NUM_TASKS", 1))
