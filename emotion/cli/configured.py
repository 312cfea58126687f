"""Hands a verb's arguments to Hydra."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from emotion import experiment
from emotion.cli import exit_on_error

if TYPE_CHECKING:
    from emotion.training.run import Run

SWEEP_FLAGS = ("-m", "--multirun")


def launch(verb: str, words: Sequence[str], task: Callable[[DictConfig], object]) -> None:
    """Call `task` with the composed config, or with each config of a sweep."""
    sweeping = any(word in SWEEP_FLAGS for word in words)
    others = experiment.quote_paths([word for word in words if word not in SWEEP_FLAGS], sweeping)
    # Hydra reads `sys.argv`, and refuses -m between two overrides.
    sys.argv = [f"emotion {verb}", *(["-m"] if sweeping else []), *others]
    # Errors then reach us, where Hydra would print a traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"

    def guarded(config: DictConfig) -> object:
        with exit_on_error(), experiment.config_errors():
            return task(config)

    with experiment.config_errors():
        hydra.main(str(experiment.CONFIGS), verb, version_base="1.3")(guarded)()


def run_job(verb: str, config: DictConfig) -> "Run":
    with job_folder() as folder:
        try:
            return experiment.run(verb, config, folder, HydraConfig.get().overrides.task)
        except (KeyboardInterrupt, SystemExit):
            print(f"\nStopped. To resume, repeat the command with hydra.run.dir={folder}", file=sys.stderr)
            raise


@contextmanager
def job_folder() -> Iterator[Path]:
    """The folder that Hydra has made for this job. It is removed if nothing is written to it."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()
