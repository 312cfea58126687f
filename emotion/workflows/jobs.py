"""Starts the job of a verb that fills a run folder, in one process for each device."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from lightning.fabric import Fabric

from emotion.devices import gpu_memory_errors
from emotion.workflows import ranks
from emotion.workflows.cluster import cluster
from emotion.workflows.evaluate import evaluate
from emotion.workflows.run import Job, Run
from emotion.workflows.run_folder import RunFolder
from emotion.workflows.settings import CorpusSettings, launched_processes
from emotion.workflows.train import train
from emotion.workflows.trainers import quiet_libraries

#: Each returns the metrics on the leading rank.
JOBS: dict[str, Callable[[Any, Job], dict[str, Any] | None]] = {
    "train": train,
    "evaluate": evaluate,
    "cluster": cluster,
}


def start_job(verb: str, settings: CorpusSettings, path: Path, command: str) -> Run:
    work = partial(_take_part, verb, settings, folder := RunFolder(path, settings, command))
    with quiet_libraries():
        if (count := ranks.wanted(settings.trainer)) > launched_processes():
            with folder.claimed():
                ranks.spawn(work, settings.trainer, count)
            return Run(path, json.loads((path / "metrics.json").read_bytes()))
        fabric = ranks.placed(settings.trainer)
    with folder.claimed() if fabric.is_global_zero else nullcontext():
        return work(fabric)


@gpu_memory_errors()
@quiet_libraries()
def _take_part(verb: str, settings: CorpusSettings, folder: RunFolder, fabric: Fabric) -> Run:
    fabric.launch()
    # Under a launcher, Hydra has given each rank a folder of its own.
    folder.path = fabric.broadcast(folder.path)
    if metrics := JOBS[verb](settings, Job(folder, fabric)):
        folder.finish(metrics)
    return Run(folder.path, ranks.gather(fabric, metrics)[0] or {}, fabric.is_global_zero)
