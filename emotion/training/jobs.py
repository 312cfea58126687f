"""Starts the job of a verb that fills a run folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from emotion.training.cluster import cluster
from emotion.training.evaluate import evaluate
from emotion.training.run import Run
from emotion.training.run_folder import RunFolder
from emotion.training.settings import CorpusSettings
from emotion.training.train import train
from emotion.training.trainers import quiet_libraries

JOBS: dict[str, Callable[[Any, RunFolder], Run]] = {"train": train, "evaluate": evaluate, "cluster": cluster}


def run_job(verb: str, settings: CorpusSettings, path: Path, command: str) -> Run:
    with quiet_libraries(), RunFolder(path, settings, command).claimed() as folder:
        return JOBS[verb](settings, folder)
