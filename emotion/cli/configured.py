"""Hands a verb's arguments to Hydra."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from emotion import experiment
from emotion.cli import exit_on_error, sweep
from emotion.training.launchers import given_rank

if TYPE_CHECKING:
    from emotion.training.run import Run

SWEEP_FLAGS = ("-m", "--multirun")


class _NothingToPrint(Exception):
    """Ends the task of a rank that torchrun or srun has started beside the leader."""


def launch(verb: str, words: Sequence[str], task: Callable[[DictConfig], object], compare: bool = False) -> None:
    """Call `task` with the composed config, or with each config of a sweep, whose runs may then be compared."""
    sweeping = any(word in SWEEP_FLAGS for word in words)
    if sweeping:
        sweep.require_own_process()
    others = experiment.quote_text([word for word in words if word not in SWEEP_FLAGS], sweeping)
    # Hydra reads `sys.argv`, and refuses -m between two overrides.
    sys.argv = [f"emotion {verb}", *(["-m"] if sweeping else []), *others]
    # Errors then reach us, where Hydra would print a traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"

    def attempt(config: DictConfig) -> object:
        with experiment.config_errors(), suppress(_NothingToPrint):
            return task(config)
        return None

    def guarded(config: DictConfig) -> object:
        with exit_on_error():
            return sweep.surviving(partial(attempt, config)) if sweep.in_sweep() else attempt(config)

    with sweep.concluded(compare), experiment.config_errors():
        hydra.main(str(experiment.CONFIGS), verb, version_base="1.3")(guarded)()


def run_job(verb: str, config: DictConfig) -> "Run":
    """Do a verb's job in the folder that Hydra has made for it."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        finished = experiment.run(verb, config, folder, HydraConfig.get().overrides.task)
    except (KeyboardInterrupt, SystemExit):
        resume = f"hydra.sweep.dir={folder.parent}" if sweep.in_sweep() else f"hydra.run.dir={folder}"
        print(f"\nStopped. To resume, repeat the command with {shlex.quote(resume)}", file=sys.stderr)
        raise
    finally:
        # A run that was refused leaves no empty folder behind.
        with suppress(OSError):
            folder.rmdir()
    if given_rank(config.trainer).number > 0:
        raise _NothingToPrint
    return finished
