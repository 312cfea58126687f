"""Composes a verb's config with Hydra, checks it, and starts the job that fills a run folder."""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotion.errors import InputError, require
from emotion.evaluation.flat_settings import dotted
from emotion.overrides import as_typed, quote_text
from emotion.workflows.settings import SETTINGS, Preparation, TrainSettings

if TYPE_CHECKING:
    from emotion.workflows.run import Run

Schema = TypeVar("Schema")

_PACKAGE = Path(__file__).parent
#: A wheel holds the configs inside the package, and a checkout beside it.
CONFIGS = _PACKAGE.parent / "conf" if (_PACKAGE.parent / "pyproject.toml").exists() else _PACKAGE / "conf"


def train(*overrides: str) -> "Run":
    """Cross-validate and save a model, as `emotion train` does: `train("data=emodb", "model=lstm")`."""
    require(
        all(isinstance(override, str) for override in overrides),
        'Each override is a string of its own: train("data=emodb", "model=lstm"), or train(*overrides).',
    )
    with config_errors("train", overrides):
        config = compose("train", overrides)
        return run("train", config, Path(config.hydra.run.dir), config.hydra.overrides.task)


def run(verb: str, config: DictConfig, path: Path, words: Sequence[str]) -> "Run":
    """Do a verb's job in the folder at `path`. `words` are those that repeat it."""
    settings = settings_of(verb, config, words)
    # Only now, with the settings known to be sound, is Lightning's slow import paid for.
    with slow_imports():
        from emotion.workflows.jobs import start_job

    return start_job(verb, settings, path.absolute(), shlex.join(["emotion", verb, *map(as_typed, words)]))


def settings_of(verb: str, config: DictConfig, words: Sequence[str]) -> Any:
    """A verb's typed settings. With `start_from`, the pipeline's defaults are left out for the starting model's."""
    settings = typed(config, SETTINGS[verb])
    if not isinstance(settings, TrainSettings) or settings.start_from is None:
        return settings
    options = {f"{group}={option}" for group in ("frontend", "model") for option in bundled(group)}
    usual = compose(verb, [word for word in words if word in options])
    named = {word.partition("=")[0].lstrip("+") for word in words}

    def chosen(group: str, values: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name, value in values.items()
            if f"{group}.{name}" in named or (name == "kind" and group in named) or value != usual[group].get(name)
        }

    prepare = chosen("prepare", vars(settings.prepare))
    return replace(
        settings,
        prepare=Preparation(prepare.get("level"), prepare.get("voiced_parts")),
        frontend=chosen("frontend", settings.frontend),
        model={"kind": settings.model.get("kind")} | chosen("model", settings.model),
    )


@contextmanager
def slow_imports() -> Iterator[None]:
    """Tell a terminal what it waits for, and leave nothing behind."""
    notice = "Loading PyTorch..."
    shown = sys.stderr.isatty() and "torch" not in sys.modules
    print(f"{notice}\r" * shown, end="", file=sys.stderr, flush=True)
    yield
    print(f"{' ' * len(notice)}\r" * shown, end="", file=sys.stderr, flush=True)


def groups(name: str) -> list[str]:
    """The groups from which a user chooses in the config of this name."""
    defaults = OmegaConf.load(CONFIGS / f"{name}.yaml").defaults
    return [group for entry in defaults if OmegaConf.is_dict(entry) for group in entry if group.isidentifier()]


def bundled(group: str) -> list[str]:
    """The options of a config group that come with the package."""
    return sorted(path.stem for path in (CONFIGS / group).glob("*.yaml"))


def compose(name: str, overrides: Sequence[str]) -> DictConfig:
    """The config with Hydra's own part, also inside another Hydra application."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
            return hydra.compose(name, quote_text(overrides), return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = outer


def typed(config: DictConfig, schema: type[Schema]) -> Schema:
    """Plain settings. A key that the schema lacks, or a value of another type, is an error."""
    plain = {key: config[key] for key in config if key != "hydra"}
    resolved = {
        key: OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
        for key, value in plain.items()
    }
    settings: Any = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), resolved))
    return settings


@contextmanager
def config_errors(name: str, overrides: Sequence[str]) -> Iterator[None]:
    """Turn the complaints of Hydra and OmegaConf about the config of this name into short messages."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        message = re.split(r"\n(?:Config search path|To append|See https|    full_key)", str(error))[0].strip()
        # Lists of corpora are stored as options, such as a+b, that the user has never seen.
        message = re.sub(r"^In 'data/[\w-]+\+[\w+-]*': |\n\t[\w-]+\+[\w+-]*", "", message)
        if unknown := re.match(r"Could not override '(.*?)'\.|Key '(.*?)' not in ", message):
            message = _no_such_setting(unknown[1] or unknown[2], name, overrides)
        elif several := re.match(r"Ambiguous value for argument '(.*)'", message):
            message = f"`{several[1]}` has several values. Add -m to sweep over them, or write a list as [A,B]."
        elif key := getattr(error, "full_key", None):
            message = f"{key}: {message}"
        elif hasattr(error, "override"):
            message = _unreadable(error.override)
        raise InputError(message) from error


def _no_such_setting(key: str, name: str, overrides: Sequence[str]) -> str:
    choices = {f"{group}={option}" for group in groups(name) for option in bundled(group)}
    config: Any = OmegaConf.to_container(compose(name, [each for each in overrides if each in choices]))
    known = [each for each in dotted(config) if not each.startswith("hydra.") and each != key]
    likely = difflib.get_close_matches(key, known, 1, cutoff=0.85) or [each for each in known if key in each]
    guess = f" Did you mean {' or '.join(likely)}?" if 0 < len(likely) <= 3 else ""
    return f"There is no setting '{key}'.{guess} `emotion {name} --help` lists them."


def _unreadable(override: str) -> str:
    if os.path.exists(override):  # noqa: PTH110
        source = "folder" if Path(override).is_dir() else "table"
        return f"An override is KEY=VALUE. Did you mean data={source} {shlex.quote(f'data.path={override}')}?"
    return (
        f"Cannot read `{override}`. An override is KEY=VALUE, and a value with special characters is quoted twice: "
        "\"KEY='VALUE'\"."
    )
