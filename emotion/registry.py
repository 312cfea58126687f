"""Finds a corpus, a front end or a model by its name, for configs and model files alike."""

import importlib
import inspect
import math
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import entry_points
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from emotion.errors import InputError, require
from emotion.plugins import VARIABLE, import_plugins

Product = TypeVar("Product")
Factory = TypeVar("Factory", bound=Callable[..., Any])
Settings = dict[str, Any]


class Registry(Generic[Product]):
    """The factories of one sort of thing.

    The kind `x` is registered by the module `<package>.x`, by another distribution's entry point `x` in the group
    `<package>`, or by a file that EMOTION_PLUGINS lists. A name can reach nothing else, so a model file cannot choose
    what is imported.
    """

    def __init__(self, noun: str, package: str) -> None:
        self.noun = noun
        self.package = package
        self._factories: dict[str, Callable[..., Product]] = {}

    def register(self, kind: str) -> Callable[[Factory], Factory]:
        def remember(factory: Factory) -> Factory:
            self._factories[kind] = factory
            return factory

        return remember

    def build(self, settings: Mapping[str, Any], **context: Any) -> Product:
        """Call the factory that `settings["kind"]` names with the other settings and the context."""
        arguments = self.complete(settings, *context)
        return self.factory(arguments.pop("kind"))(**context, **arguments)

    def complete(self, settings: Mapping[str, Any], *context: str) -> Settings:
        """The settings, checked, with every default written out so that a later change of default cannot alter them.

        `context` names the factory's arguments that are not settings.
        """
        kind = settings.get("kind")
        if not isinstance(kind, str):
            raise InputError(f"The config of a {self.noun} must name it, as in `kind: NAME`.")
        parameters = inspect.signature(self.factory(kind)).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items() if name not in context}
        if unknown := sorted(settings.keys() - defaults.keys() - {"kind"}):
            raise InputError(
                f"The {self.noun} '{kind}' has no setting '{unknown[0]}'. Its settings are: {', '.join(defaults)}."
            )
        completed = {"kind": kind, **defaults, **settings}
        if missing := [name for name, value in completed.items() if value is inspect.Parameter.empty]:
            raise InputError(f"The {self.noun} '{kind}' needs the setting '{missing[0]}'.")
        for name in defaults:
            value, annotation = completed[name], parameters[name].annotation
            require(
                _conforms(value, annotation),
                f"The {self.noun} '{kind}' cannot take {value!r} for '{name}'{_hint(annotation)}.",
            )
        return completed

    def factory(self, kind: str) -> Callable[..., Product]:
        """The class or function registered under this name, imported if need be."""
        if kind not in self._factories:
            folders = importlib.import_module(self.package).__path__
            if any(module.name == kind for module in pkgutil.iter_modules(folders)):
                importlib.import_module(f"{self.package}.{kind}")
        if kind not in self._factories:
            for entry_point in entry_points(group=self.package, name=kind):
                self._factories[kind] = entry_point.load()
        if kind not in self._factories:
            import_plugins()
        if kind not in self._factories:
            raise InputError(
                f"There is no {self.noun} '{kind}'. If another package provides it, install that package. "
                f"If a Python file of yours registers it, list that file in the environment variable {VARIABLE}."
            )
        return self._factories[kind]


def _conforms(value: Any, annotation: Any) -> bool:
    """Whether a plain value has the annotated type. What is not a plain type is left to the factory to check."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (Sequence, list):
        return isinstance(value, list | tuple) and all(_conforms(item, each) for item in value for each in arguments)
    if annotation is float:
        return type(value) in (int, float) and math.isfinite(value)
    return type(value) is annotation if annotation in (bool, int, str, NoneType) else True


def _hint(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return f": choose from {', '.join(map(str, get_args(annotation)))}"
    return f": it takes {inspect.formatannotation(annotation).replace('collections.abc.Sequence', 'list')}"
