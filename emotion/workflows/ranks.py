"""The processes of a job, one for each device. Lightning's DDP strategy and cluster environments join them."""

import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from lightning.fabric.strategies import DataParallelStrategy, DDPStrategy

from emotion.devices import choose_accelerator
from emotion.errors import InputError, refusing, require, require_range
from emotion.files import write_atomically
from emotion.workflows.settings import launched_processes

Value = TypeVar("Value")

#: A rank may have to wait for the whole of another's fold.
PATIENCE = timedelta(days=1)
MOST_DEVICES = 64


def wanted(trainer: Mapping[str, Any]) -> int:
    """The number of ranks that the `trainer` settings ask for. Tasks of srun that each want one are separate jobs."""
    # This strategy only lists the devices. A notebook would refuse DDP.
    strategy, started = DataParallelStrategy(), launched_processes()
    _fabric({**trainer, "num_nodes": 1}, strategy=strategy, plugins=LightningEnvironment())
    require_range("trainer.num_nodes", trainer["num_nodes"], 1, whole=True)
    count = len(strategy.parallel_devices or ()) * trainer["num_nodes"]
    require(
        started in (1, count) or (count == 1 and not TorchElasticEnvironment.detect()),
        f"The launcher started {started} processes, but trainer.devices times trainer.num_nodes is {count}.",
    )
    return count


def placed(trainer: Mapping[str, Any]) -> Fabric:
    """This rank's Fabric, before it has joined the others."""
    if wanted(trainer) == 1:
        return _fabric(trainer, plugins=LightningEnvironment())
    launcher = TorchElasticEnvironment if TorchElasticEnvironment.detect() else SLURMEnvironment
    with refusing("The trainer settings", RuntimeError, TypeError, ValueError):
        environment = launcher() if launched_processes() > 1 else LightningEnvironment()
    return _fabric(trainer, strategy=DDPStrategy(cluster_environment=environment, timeout=PATIENCE))


def gather(fabric: Fabric, value: Value) -> list[Value]:
    """Every rank's value, on every rank."""
    try:
        return [fabric.broadcast(value, source) for source in range(fabric.world_size)]
    except RuntimeError as error:
        raise ConnectionError("Another process of this job has stopped. Its output says why.") from error


def spawn(work: Callable[[Fabric], object], trainer: Mapping[str, Any], count: int) -> None:
    """Do the work in so many new processes, and raise the first error.

    This is what `ddp_spawn` does, which Lightning refuses in a notebook and in a script without a main guard.
    """
    require(trainer["num_nodes"] == 1, "With several trainer.num_nodes, start the processes by torchrun or srun.")
    require(count <= MOST_DEVICES, f"trainer.devices can be at most {MOST_DEVICES}, since each is a process.")
    # When one process fails, PyTorch warns that it stops the others. The first error says all that matters.
    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        with _main_hidden():
            arguments = work, trainer, Path(scratch), max(1, torch.get_num_threads() // count)
            ranks = torch.multiprocessing.spawn(_be_rank, arguments, count, join=False)
        try:
            while not ranks.join(grace_period=0):
                pass
        except (torch.multiprocessing.ProcessExitedException, torch.multiprocessing.ProcessRaisedException) as error:
            if (message := Path(scratch, "error")).exists():
                raise InputError(message.read_text("utf-8")) from None
            require(
                not getattr(error, "signal_name", None), "A process of this job was killed, perhaps for want of memory."
            )
            raise
        finally:
            for process in ranks.processes:
                process.kill()


def _be_rank(
    rank: int, work: Callable[[Fabric], object], trainer: Mapping[str, Any], scratch: Path, threads: int
) -> None:
    # PyTorch interrupts a rank whose parent has died, which must end it even in a background job.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    torch.set_num_threads(threads)
    loopback = socket.if_indextoname(1)
    os.environ |= {"LOCAL_RANK": str(rank), "GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    fabric = placed(trainer)
    backend = torch.distributed.get_default_backend_for_device(fabric.device)
    # A file, where Lightning would listen on a port that other machines can reach.
    torch.distributed.init_process_group(backend, (scratch / "rendezvous").as_uri(), PATIENCE, fabric.world_size, rank)
    try:
        work(fabric)
    except ConnectionError:
        raise
    except (InputError, OSError) as error:
        write_atomically(scratch / "error", str(error))
        sys.exit(1)
    torch.distributed.destroy_process_group()


def _fabric(trainer: Mapping[str, Any], **arguments: Any) -> Fabric:
    accelerator = choose_accelerator(trainer["accelerator"])
    with refusing("The trainer settings", RuntimeError, TypeError, ValueError):
        return Fabric(accelerator=accelerator, devices=trainer["devices"], num_nodes=trainer["num_nodes"], **arguments)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Hide `__main__`, or a spawned process would run the caller's script again."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
