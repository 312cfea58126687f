"""Hands a verb's arguments to Hydra."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from emotion import experiment
from emotion.cli import CONFIGURED, exit_on_error, sweep
from emotion.errors import require
from emotion.overrides import quote_text

if TYPE_CHECKING:
    from emotion.workflows.run import Run

#: The options of Hydra that take the next word as their value.
VALUED_OPTION = re.compile(r"--(cfg|package|info|config-(dir|name|path))|-(c[dnp]?|p|i)")
ADDED_SETTING = re.compile(r"\++(data|frontend|model|protocol)\.(\w+)")


class _NothingToPrint(Exception):
    """Ends the task of a rank that torchrun or srun has started beside the leader."""


def launch(verb: str, words: Sequence[str], task: Callable[[DictConfig], object], compare: bool = False) -> None:
    """Call `task` with the composed config, or with each config of a sweep, whose runs may then be compared."""
    name = "train" if verb == "check" else verb
    overrides, options = _apart(words)
    if sweeping := any(option in ("-m", "--multirun") for option in options):
        sweep.require_own_process()
    if any(option in ("-h", "--help") for option in options):
        _introduce(verb, name)
    # Hydra reads `sys.argv`, and refuses an option between two overrides.
    sys.argv = [f"emotion {verb}", *quote_text(overrides, sweeping), *options]
    # Errors then reach us, where Hydra would print a traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"

    def attempt(config: DictConfig) -> object:
        with experiment.config_errors(name, overrides), _no_empty_folder(), suppress(_NothingToPrint):
            _require_known_additions(config)
            return task(config)
        return None

    def guarded(config: DictConfig) -> object:
        with exit_on_error():
            return sweep.surviving(partial(attempt, config)) if sweep.in_sweep() else attempt(config)

    with sweep.concluded(compare), experiment.config_errors(name, overrides):
        try:
            hydra.main(str(experiment.CONFIGS), name, version_base="1.3")(guarded)()
        except ValueError as error:
            require(not str(error).startswith("Only one of --run"), "Give only one of -m, --run, --cfg and --info.")
            raise


def run_job(verb: str, config: DictConfig) -> "Run":
    """Do a verb's job in the folder that Hydra has made for it."""
    job = HydraConfig.get()
    folder = Path(job.runtime.output_dir)
    added = [f"--config-dir={each.path}" for each in job.runtime.config_sources if each.provider == "command-line"]
    try:
        finished = experiment.run(verb, config, folder, [*job.overrides.task, *added])
    except (KeyboardInterrupt, SystemExit):
        resume = f"hydra.sweep.dir={folder.parent}" if sweep.in_sweep() else f"hydra.run.dir={folder}"
        print(f"\nStopped. To resume, repeat the command with {shlex.quote(resume)}", file=sys.stderr)
        raise
    if not finished.leading:
        raise _NothingToPrint
    return finished


def _apart(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The overrides, and the options with their values."""
    overrides: list[str] = []
    options: list[str] = []
    for before, word in pairwise(["", *words]):
        (options if word.startswith("-") or VALUED_OPTION.fullmatch(before) else overrides).append(word)
    return overrides, options


def _introduce(verb: str, name: str) -> None:
    """The top of a verb's help. Hydra prints the rest, from `conf/shared/corpus.yaml`."""
    command = f"emotion {verb}{' MODEL' * (verb == 'evaluate')}"
    print(f"usage: {command} [GROUP=OPTION ...] [KEY=VALUE ...] [-m] [--cfg job] [--config-dir DIR]\n")
    print(f"{CONFIGURED[verb].capitalize()}:\n  {command} data=table data.path=calls.xlsx\n\nGroups:")
    for group in experiment.groups(name):
        print(f"  {group}: {', '.join(experiment.bundled(group))}")
    print()


@contextmanager
def _no_empty_folder() -> Iterator[None]:
    """Remove the job's folder if it stays empty. Hydra makes it before the job can be refused."""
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
        if kind in experiment.bundled(group):
            known = [str(key) for key in experiment.compose("train", [f"{group}={kind}"])[group]]
            require(name in known, f"{group}={kind} has no setting '{name}'. Its settings are: {', '.join(known)}.")
