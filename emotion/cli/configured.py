"""Hands a verb's arguments to Hydra."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from emotion import experiment
from emotion.cli import exit_on_error, sweep
from emotion.errors import require
from emotion.training.launchers import given_rank

if TYPE_CHECKING:
    from emotion.training.run import Run

SWEEP_FLAGS = ("-m", "--multirun")
ADDED_SETTING = re.compile(r"\++(data|frontend|model|protocol)\.(\w+)")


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
        with experiment.config_errors(), _no_empty_folder(), suppress(_NothingToPrint):
            _require_known_additions(config)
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
    if given_rank(config.trainer).number > 0:
        raise _NothingToPrint
    return finished


@contextmanager
def _no_empty_folder() -> Iterator[None]:
    """Hydra makes a job's folder before the job can be refused."""
    try:
        yield
    finally:
        with suppress(OSError):
            Path(HydraConfig.get().runtime.output_dir).rmdir()


def _require_known_additions(config: DictConfig) -> None:
    """Refuse `+model.unitz=3` now, not after the slow imports. A bundled config lists all the settings of its kind."""
    for added in filter(None, map(ADDED_SETTING.match, HydraConfig.get().overrides.task)):
        group, name = added.groups()
        kind = OmegaConf.select(config, f"{group}.kind")
        if kind in [path.stem for path in (experiment.CONFIGS / group).glob("*.yaml")]:
            known = [str(key) for key in experiment.compose("train", [f"{group}={kind}"])[group]]
            require(name in known, f"{group}={kind} has no setting '{name}'. Its settings are: {', '.join(known)}.")
