"""The processes of one job, one for each device: how they start, find each other and talk.

Lightning would start them by running the command line again, which repeats a whole sweep and cannot work in a notebook.
Here they are started on a function, and Lightning finds them made. A job on one device is the only rank of its own.
"""

import atexit
import io
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

import joblib
import torch
from joblib.externals.loky.process_executor import TerminatedWorkerError
from lightning.pytorch.plugins.environments import SLURMEnvironment
from torch import distributed

from emotion.errors import InputError
from emotion.training.launchers import Rank, by_torchrun

Value = TypeVar("Value")

#: A rank may have to wait for the whole of another's fold.
PATIENCE = timedelta(days=1)

_current = Rank()


def current() -> Rank:
    return _current


def leading() -> bool:
    """Whether this is the rank that writes the results."""
    return _current.number == 0


def gather(value: Value) -> list[Value]:
    """Every rank's value, on every rank."""
    values = [value] * _current.count
    if len(values) > 1:
        try:
            distributed.all_gather_object(values, value)
        except RuntimeError as error:
            raise ConnectionError("Another process of this job has stopped. Its output says why.") from error
    return values


def start(work: Callable[[], Value], count: int, device_type: str) -> Value:
    """Do the work in so many processes on this machine, and return the leader's result or raise the first error.

    The processes outlive the call by some minutes, so the next job of a sweep does not wait for their imports.
    """
    threads = max(1, torch.get_num_threads() // count)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        joblib.parallel_config("loky", inner_max_num_threads=threads),
    ):
        surroundings = device_type, Path(scratch), Path.cwd(), os.getpid()
        calls = (joblib.delayed(_serve)(work, Rank(number, count, number), *surroundings) for number in range(count))
        try:
            return joblib.Parallel(count, batch_size=1)(calls)[0]
        except TerminatedWorkerError:
            raise InputError("A process of this job was killed, perhaps for want of memory.") from None


@contextmanager
def joined(rank: Rank, device_type: str) -> Iterator[None]:
    """Be one of the ranks that torchrun or srun has started. Their group lasts for the process's later jobs."""
    if not distributed.is_initialized():
        if not by_torchrun():
            first_node = SLURMEnvironment.resolve_root_node_address(os.environ["SLURM_STEP_NODELIST"])
            os.environ.setdefault("MASTER_ADDR", first_node)
            os.environ.setdefault("MASTER_PORT", str(15000 + int(os.environ["SLURM_JOB_ID"]) % 10000))
        _connect(rank, device_type, "env://")
        atexit.register(distributed.destroy_process_group)
    with _acting_as(rank):
        yield


@contextmanager
def alone() -> Iterator[None]:
    """For work that a rank does without the others."""
    with _acting_as(Rank(local=_current.local)):
        yield


@contextmanager
def _acting_as(rank: Rank) -> Iterator[None]:
    global _current
    before, _current = _current, rank
    try:
        # Only the leader draws progress bars.
        with redirect_stderr(sys.stderr if leading() else io.StringIO()):
            yield
    finally:
        _current = before


def _serve(work: Callable[[], Value], rank: Rank, device_type: str, scratch: Path, cwd: Path, parent: int) -> Value:
    os.chdir(cwd)
    # The parent clears up there, also after a rank that it had to kill.
    tempfile.tempdir = str(scratch)
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = socket.if_indextoname(1)  # Loopback.
    with _ending_with(parent):
        _connect(rank, device_type, (scratch / "rendezvous").as_uri())
        with _acting_as(rank):
            result = work()
    # After an error the group stays up. The others then wait to be killed, and raise no errors that would hide it.
    distributed.destroy_process_group()
    tempfile.tempdir = None
    return result


def _connect(rank: Rank, device_type: str, address: str) -> None:
    backend = "cpu:gloo,cuda:nccl" if device_type == "cuda" else "gloo"
    distributed.init_process_group(backend, address, PATIENCE, rank.count, rank.number)


@contextmanager
def _ending_with(parent: int) -> Iterator[None]:
    """A rank must not go on writing after the process that claimed the run's folder was killed."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(1):
            if os.getppid() != parent:
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
