"""Builds the callbacks, loggers and optimisers that the config's `_target_` entries describe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from emotion.errors import InputError, require


def instantiated(
    group: str, config: Mapping[str, Any], kind: type = object, run: Path = Path(), fit: str = "", score: str = ""
) -> Any:
    """The config's objects, with places such as `{run}` filled in. Each must be of the `kind`, or null."""
    places = {"run": run, "run_name": run.name, "fit": fit, "score": score}

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return [*map(filled, value)]
        for name, place in places.items() if isinstance(value, str) else ():
            value = value.replace(f"{{{name}}}", str(place).replace("${", r"\${"))
        return value

    try:
        built = instantiate(filled(dict(config)), _convert_="all")
    except InstantiationException as error:
        target = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{group} cannot be built. {target}: {error.__cause__}") from error
    if kind is object:
        return built
    for name, each in built.items():
        require(isinstance(each, kind | None), f"{group}.{name} needs a `_target_` that is a {kind.__name__}.")
    return {name: each for name, each in built.items() if each is not None}
