"""Starts the job of a verb that fills a run folder, in one process for each device."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from emotion.data.batching import gpu_memory_errors
from emotion.errors import require
from emotion.training import ranks
from emotion.training.cluster import cluster
from emotion.training.evaluate import evaluate
from emotion.training.launchers import given_rank
from emotion.training.run import Run
from emotion.training.run_folder import RunFolder
from emotion.training.settings import CorpusSettings
from emotion.training.train import train
from emotion.training.trainers import make_trainer, quiet_libraries

JOBS: dict[str, Callable[[Any, RunFolder], Run | None]] = {"train": train, "evaluate": evaluate, "cluster": cluster}
MOST_DEVICES = 64


def start_job(verb: str, settings: CorpusSettings, path: Path, command: str) -> Run:
    with quiet_libraries():
        trainer = make_trainer(settings.trainer)
    wanted, device_type = trainer.num_devices * trainer.num_nodes, trainer.strategy.root_device.type
    folder, rank = RunFolder(path, settings, command), given_rank(settings.trainer)
    work = partial(_take_part, verb, settings, folder)
    if rank.count > 1:
        require(
            rank.count == wanted,
            f"The launcher started {rank.count} processes, but trainer.devices times trainer.num_nodes is {wanted}.",
        )
        with ranks.joined(rank, device_type), folder.claimed() if ranks.leading() else nullcontext():
            return work()
    require(trainer.num_nodes == 1, "With several trainer.num_nodes, start the processes by torchrun or srun.")
    require(wanted <= MOST_DEVICES, f"trainer.devices can be at most {MOST_DEVICES}, since each is a process.")
    with folder.claimed():
        return ranks.start(work, wanted, device_type) if wanted > 1 else work()


@gpu_memory_errors()
def _take_part(verb: str, settings: CorpusSettings, folder: RunFolder) -> Run:
    unfinished = ranks.gather(folder.unfinished_work() if ranks.leading() else {})[0]
    with quiet_libraries(), nullcontext(folder) if ranks.leading() else folder.stand_in(unfinished) as own:
        run = ranks.gather(JOBS[verb](settings, own))[0]
    assert run
    return run
