"""One fit: its module, and its Trainer with the callbacks, loggers and optimiser that the settings describe."""

import logging
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, Checkpoint, ProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from emotion.errors import refusing, require
from emotion.files import write_errors
from emotion.kernels.threads import denormals_flushed
from emotion.models.base import EmbeddingModel
from emotion.pipeline.pipeline import Pipeline
from emotion.training import GradientModule, MixtureModule, SelfFittingModule, SpeechDataModule
from emotion.training.module import PipelineModule
from emotion.workflows.building import target_of
from emotion.workflows.callbacks import AtomicCheckpointIO, LatestGoodEpoch, SeedEachEpoch
from emotion.workflows.instantiation import instantiated
from emotion.workflows.loggers import closing_loggers
from emotion.workflows.ranks import PATIENCE, gather
from emotion.workflows.run import Job
from emotion.workflows.settings import ANY_FIT, TrainSettings

PARTIAL = {"_partial_": True}
QUIET: dict[str, Any] = {"enable_model_summary": False, "num_sanity_val_steps": 0, "enable_autolog_hparams": False}


@dataclass(frozen=True)
class Fit:
    """One call of `Trainer.fit`, which stops after any `epochs`. Without a name, it has no callback or logger."""

    settings: TrainSettings
    job: Job
    name: str = ""
    epochs: int | None = None
    #: Takes the place of the module that suits the pipeline.
    own_module: Callable[[Pipeline], PipelineModule] | None = None

    def run(self, data: SpeechDataModule) -> tuple[Pipeline, list[dict[str, float]], int | None]:
        """A trained copy of the data's pipeline, each epoch's metrics, and the epochs that gradient training chose."""
        assert data.fold
        job, by_gradients = self.job, data.pipeline.learns_by_gradients
        module = self.module(data.pipeline.copy_to_train())
        trainer = self.trainer(by_gradients, validated=len(data.fold.validation) > 0)
        checkpoint = job.folder.checkpoint(self.name)
        resumed = checkpoint if by_gradients and all(gather(job.fabric, checkpoint.exists())) else None
        gpus = [job.device] if job.device.type == "cuda" else []
        with (
            _stoppable(trainer),
            write_errors(job.folder.path),
            closing_loggers(trainer.loggers),
            torch.random.fork_rng(gpus),
            denormals_flushed(),  # Vanishing gradients would otherwise slow a CPU tenfold.
        ):
            trainer.fit(module, data, ckpt_path=resumed, weights_only=True)
        if not (by_gradients and job.leading and checkpoint.exists()):
            return module.pipeline.eval(), module.history, None
        chosen = torch.load(checkpoint, "cpu", weights_only=True)
        # A callback that averages weights does so after the last checkpoint.
        weights = module.state_dict() if len(chosen["history"]) == len(module.history) else chosen["state_dict"]
        # A new copy, since DDP may have replaced the layers that normalise by batch.
        module.pipeline = data.pipeline.copy_to_train()
        module.load_state_dict(weights)
        return module.pipeline.eval(), module.history, len(chosen["history"])

    def check(self, pipeline: Pipeline) -> None:
        """Build what the settings describe, so that a mistake in them is found before any work is done."""
        self.trainer(by_gradients=True, validated=True)
        module = self.module(pipeline.copy_to_train())
        if isinstance(module, GradientModule) and module.optimizer:
            with refusing("The optimizer or scheduler", TypeError, ValueError, KeyError):
                optimizer = module.optimizer(module.parameters())
                if module.scheduler:
                    module.scheduler(optimizer)

    def module(self, pipeline: Pipeline) -> PipelineModule:
        if self.own_module:
            return self.own_module(pipeline)
        if not pipeline.learns_by_gradients:
            return (
                MixtureModule(pipeline) if isinstance(pipeline.model, EmbeddingModel) else SelfFittingModule(pipeline)
            )
        settings, recipe = self.settings, pipeline.model.recipe
        usual = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay}
        given = {name: usual.get(name) if value is None else value for name, value in settings.optimizer.items()}
        optimizer = instantiated("optimizer", given | PARTIAL)
        scheduler = instantiated("scheduler", settings.scheduler | PARTIAL) if settings.scheduler else None
        epochs = settings.trainer["max_epochs"]
        return GradientModule(pipeline, optimizer, scheduler, settings.frontend_learning_rate, epochs)

    def trainer(self, by_gradients: bool, validated: bool) -> lightning.Trainer:
        """The Trainer: on all the job's devices for gradient training, or else on this rank's in full precision."""
        job, root = self.job, self.job.folder.path
        given = instantiated("trainer", self.settings.trainer, run=root, fit=self.name) if self.name else {}
        callbacks = self._callbacks(given.pop("callbacks", None) or [], validated) if self.name else []
        if by_gradients:
            callbacks += [LatestGoodEpoch(job.folder.checkpoint(self.name)), SeedEachEpoch(self.settings.seed)]
            given = self._for_gradients(given)
        else:
            given = {name: given[name] for name in ANY_FIT if name in given} | {"max_epochs": 1} | self._alone([])
        defaults: dict[str, Any] = {
            "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
            "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
            "default_root_dir": root / self.name,
        }
        loggers = job.loggers(self.settings, self.name) if self.name else []
        fixed: dict[str, Any] = {"accelerator": job.device.type, "callbacks": callbacks, "logger": loggers or False}
        # A rank that fits a fold alone also logs it. DDP sets the rank again.
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
        with refusing("The trainer settings", MisconfigurationException, TypeError, ValueError):
            return lightning.Trainer(**QUIET | defaults | given | fixed)

    def _callbacks(self, others: list[Callback], validated: bool) -> list[Callback]:
        """The configured callbacks. A fit with no validation speakers gets none of those that monitor them."""
        score = target_of(self.settings).score_name
        named = instantiated("callbacks", self.settings.callbacks, Callback, self.job.folder.path, self.name, score)
        callbacks = [*named.values(), *others]
        return [each for each in callbacks if validated or "validation/" not in str(getattr(each, "monitor", ""))]

    def _for_gradients(self, given: dict[str, Any]) -> dict[str, Any]:
        on_gpu, plugins = self.job.device.type == "cuda", [*given.get("plugins", ()), AtomicCheckpointIO()]
        given["max_epochs"] = self.epochs or given["max_epochs"]
        given["precision"] = given["precision"] or ("16-mixed" if on_gpu else "32-true")
        if self.job.fabric.world_size == 1:
            return given | self._alone(plugins)
        strategy = DDPStrategy(
            cluster_environment=getattr(self.job.fabric.strategy, "cluster_environment", None),
            timeout=PATIENCE,
            broadcast_buffers=False,  # They hold a frozen encoder's weights.
            find_unused_parameters="find_unused" in given.get("strategy", ""),
        )
        return {"sync_batchnorm": on_gpu} | given | {"strategy": strategy, "plugins": plugins}

    def _alone(self, plugins: list[Any]) -> dict[str, Any]:
        """One device, whatever Slurm has allocated."""
        devices = [self.job.device.index] if self.job.device.index else 1
        return {"devices": devices, "num_nodes": 1, "strategy": "auto", "plugins": [*plugins, LightningEnvironment()]}


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hold back advice that is meant for those who write Lightning or scikit-learn code, but no profiler's report."""
    quiet = dict.fromkeys(("lightning", "lightning.pytorch", "lightning.fabric"), logging.ERROR)
    wanted = quiet | {"lightning.pytorch.profilers": logging.INFO, "lightning.pytorch.callbacks": logging.INFO}
    before = {name: logging.getLogger(name).level for name in wanted}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"(lightning|sklearn)\b")
        for name, level in wanted.items():
            logging.getLogger(name).setLevel(level)
        try:
            yield
        finally:
            for name, level in before.items():
                logging.getLogger(name).setLevel(level)


@contextmanager
def _stoppable(trainer: lightning.Trainer) -> Iterator[None]:
    """Let Ctrl-C and SIGTERM end a fit as they end other code. Lightning would exit with the statuses 1 and 0."""
    try:
        with refusing("The trainer settings", MisconfigurationException):
            yield
    except RuntimeError as error:
        require(not str(error).startswith("Early stopping conditioned on"), str(error))
        raise
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise stop.__context__ from None
        raise
    finally:
        if trainer.received_sigterm:
            raise SystemExit(128 + signal.SIGTERM)
