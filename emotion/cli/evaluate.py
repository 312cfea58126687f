"""`emotion evaluate MODEL [overrides]`"""

from collections.abc import Sequence
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from emotion.cli.configured import launch, run_job
from emotion.errors import require


def run(words: Sequence[str]) -> None:
    first = words[0].removeprefix("model_path=") if words else ""
    if first not in ("-h", "--help"):
        named = first and not first.startswith("-") and (first != words[0] or "=" not in first or Path(first).exists())
        require(named, "Name the model first: emotion evaluate MODEL data=...")
        words = [f"model_path={first}", *words[1:]]
    launch("evaluate", words, _task)


def _task(config: DictConfig) -> None:
    from emotion.cli.summary import print_summary

    chosen = any(override.lstrip("+").startswith(("data=", "data.")) for override in HydraConfig.get().overrides.task)
    require(chosen, "Name the data to score the model on, as in data=ravdess or data=table data.path=calls.xlsx.")
    finished = run_job("evaluate", config)
    print_summary(finished.metrics, finished.folder)
