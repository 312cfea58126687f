"""What a sweep adds to its jobs: readable folders, failures that stop nothing else, and an account at the end."""

import math
import re
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from emotion.errors import InputError, require
from emotion.files import write_atomically
from emotion.workflows.settings import launched_processes

#: A job may run on another machine, so it leaves the cause of its failure in its folder.
FAILURE = "sweep_error.txt"
LONGEST_VALUE = 24
LONGEST_NAME_BYTES = 120


class Sweep(Callback):
    """The Hydra callback that prepares a sweep, in the launching process. `conf/shared/corpus.yaml` names it."""

    folder: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        listed = [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]
        overrides = OverridesParser.create().parse_overrides([*listed, *_task_overrides(config)])
        swept = {override.get_key_element() for override in overrides if override.is_sweep_override()}
        OmegaConf.register_new_resolver("job_name", partial(_resolve_job_name, swept), replace=True)
        Sweep.folder = Path(config.hydra.sweep.dir).absolute()
        for earlier in Sweep.folder.rglob(FAILURE):
            earlier.unlink()


def job_name(number: int, overrides: Collection[str]) -> str:
    """A job's folder name, such as `3_frontend=mfcc,model=lstm`. A long value keeps its end, where paths differ."""
    pairs = (override.lstrip("+").partition("=") for override in overrides)
    words = (f"{_plain(key)}={_plain(value)[-LONGEST_VALUE:].lstrip('_')}" for key, _, value in pairs)
    name = f"{number}_{','.join(words)}".encode()[:LONGEST_NAME_BYTES].decode(errors="ignore")
    return name.rstrip("_.")


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def surviving(job: Callable[[], object]) -> object:
    """Run one job. A failure is printed and recorded, and scores NaN, which optimising sweepers pass over."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        return job()
    except BrokenPipeError:
        raise
    except (InputError, OSError) as error:
        cause = str(error)
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}"
    from emotion.evaluation.wording import visible

    print(*map(visible, f"{folder.name} failed: {cause}".split("\n")), sep="\n", file=sys.stderr, flush=True)
    write_atomically(folder / FAILURE, f"{cause}\n")
    return math.nan


def require_own_process() -> None:
    require(
        launched_processes() == 1,
        "Start a sweep once, not by torchrun or srun. trainer.devices and hydra/launcher start its processes.",
    )


@contextmanager
def concluded(compare: bool) -> Iterator[None]:
    """If the block runs a sweep, rank the jobs that finished, then fail if any did not."""
    Sweep.folder = None
    problems: list[str] = []
    try:
        yield
    except Exception as error:
        if not Sweep.folder or isinstance(error, InputError):
            raise
        # A launcher gives up when a job is killed, cancelled or refused by the cluster.
        problems.append(f"The launcher has stopped. {type(error).__name__}: {error}")
    if not (folder := Sweep.folder):
        return
    if compare and any(folder.rglob("metrics.json")):
        from emotion.cli.compare import show_comparison

        show_comparison(folder)
    if failures := [*folder.rglob(FAILURE)]:
        from emotion.evaluation.runs import natural_order

        failures.sort(key=natural_order)
        problems.append(f"{len(failures)} of the jobs in {folder} failed. Each one's {FAILURE} has its message.")
        problems += [f"  {path.parent.name}: {path.read_text('utf-8').splitlines()[0]}" for path in failures]
    require(not problems, "\n".join(problems))


def _resolve_job_name(swept: Collection[str], *, _root_: DictConfig) -> str:
    own = [override for override in _task_overrides(_root_) if override.partition("=")[0] in swept]
    return job_name(_root_.hydra.job.num, own)


def _task_overrides(config: DictConfig) -> list[str]:
    overrides: Any = OmegaConf.to_container(config.hydra.overrides.task, resolve=False)
    return list(overrides)


def _plain(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text).strip("_")
