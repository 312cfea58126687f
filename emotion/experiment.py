"""A composed config in, a run folder out."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotion.errors import InputError
from emotion.training.settings import SETTINGS

if TYPE_CHECKING:
    from emotion.training.run import Run

Settings = TypeVar("Settings")

_PACKAGE = Path(__file__).parent
#: A wheel holds the configs inside the package, and a checkout beside it.
CONFIGS = _PACKAGE.parent / "conf" if (_PACKAGE.parent / "pyproject.toml").exists() else _PACKAGE / "conf"
_PATH_KEYS = {"data.path", "data.root", "cache_dir", "model_path", "frontend.name", "hydra.run.dir", "hydra.sweep.dir"}
_LABEL_KEYS = {"data.keep", "data.drop", "data.merge"}


def train(*overrides: str) -> "Run":
    """Cross-validate and save a model, as `emotion train` does: `train("data=emodb", "model=lstm")`."""
    with config_errors():
        config = compose("train", overrides)
        return run("train", config, Path(config.hydra.run.dir), config.hydra.overrides.task)


def run(verb: str, config: DictConfig, path: Path, overrides: Sequence[str]) -> "Run":
    """Do a verb's job in the folder at `path`."""
    settings = typed(config, SETTINGS[verb])
    # Only now, with the settings known to be sound, is Lightning's slow import paid for.
    from emotion.training.jobs import start_job

    return start_job(verb, settings, path.absolute(), shlex.join(["emotion", verb, *overrides]))


def compose(name: str, overrides: Sequence[str]) -> DictConfig:
    """The config with Hydra's own part, also inside another Hydra application."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
            return hydra.compose(name, quote_text(overrides), return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = outer


def typed(config: DictConfig, schema: type[Settings]) -> Settings:
    """Plain settings. A key that the schema lacks, or a value of another type, is an error."""
    plain = {key: config[key] for key in config if key != "hydra"}
    resolved = {
        key: OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
        for key, value in plain.items()
    }
    settings: Any = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), resolved))
    return settings


def quote_text(overrides: Sequence[str], sweeping: bool = False) -> list[str]:
    """Quote paths, labels and text that is not ASCII, which Hydra's grammar would refuse or misread.

    A value that is quoted already or holds an interpolation is left to Hydra.
    """

    def quoted(text: str) -> str:
        return QuotedString(os.path.expanduser(text), Quote.single).with_quotes()  # noqa: PTH111

    def items(text: str) -> str:
        return ",".join(quoted(item.strip()) for item in text.split(","))

    def rewritten(override: str) -> str:
        key, _, value = override.partition("=")
        is_path, is_label = key.lstrip("+") in _PATH_KEYS, key.lstrip("+") in _LABEL_KEYS
        if key.startswith("-") or value in ("", "null", "[]") or re.search(r"(^\[?|,\s*)['\"]", value) or "${" in value:
            return override
        if is_label and re.fullmatch(r"\[[^]]*\]", value):
            return f"{key}=[{items(value[1:-1])}]"
        if not is_path and (value.isascii() or value[0] in "[{"):
            return override
        return f"{key}={items(value) if sweeping and not os.path.exists(value) else quoted(value)}"  # noqa: PTH110

    return [rewritten(override) for override in overrides]


@contextmanager
def config_errors() -> Iterator[None]:
    """Turn the complaints of Hydra and OmegaConf into short messages."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        message = re.split(r"\n(?:Config search path|To append|See https|    full_key)", str(error))[0].strip()
        if unknown := re.match(r"Could not override '(.*?)'\.|Key '(.*?)' not in ", message):
            message = f"There is no setting '{unknown[1] or unknown[2]}'. `emotion train --help` lists them."
        elif key := getattr(error, "full_key", None):
            message = f"{key}: {message}"
        elif hasattr(error, "override"):
            message = (
                f"Cannot read `{error.override}` ({message}). An override is KEY=VALUE, and a value with special "
                "characters is quoted twice: \"KEY='VALUE'\"."
            )
        raise InputError(message) from error
