"""Recognises a process that torchrun or Slurm's srun has started as one of several."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rank:
    """A process's place among those of one job."""

    number: int = 0
    count: int = 1
    #: Its number on its own machine, which chooses its device.
    local: int = 0


def launched_rank() -> Rank:
    if by_torchrun():
        names = "RANK", "WORLD_SIZE", "LOCAL_RANK"
    elif "SLURM_STEP_NUM_TASKS" in os.environ:
        # A batch script has SLURM_NTASKS too, though it is one process. Only srun makes a step.
        names = "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"
    else:
        return Rank()
    return Rank(*(int(os.environ[name]) for name in names))


def by_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def given_rank(trainer: Mapping[str, Any]) -> Rank:
    """The rank that a launcher has given this job. Tasks of srun that each ask for one device are separate jobs."""
    separate = trainer["devices"] == trainer["num_nodes"] == 1 and not by_torchrun()
    return Rank() if separate else launched_rank()
