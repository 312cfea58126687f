"""Finds a corpus, a front end or a model by its name, for configs and model files alike."""

import importlib
import inspect
import json
import pkgutil
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from pydantic import ConfigDict, PydanticUserError, TypeAdapter

from emotion.errors import InputError, require
from emotion.plugins import VARIABLE, import_plugins

Product = TypeVar("Product")
Factory = TypeVar("Factory", bound=Callable[..., Any])
Settings = dict[str, Any]


class Registry(Generic[Product]):
    """The factories of one sort of thing.

    The kind `x` is registered by a module `x` in the package or one of its subpackages, by another distribution's
    entry point `x` in the group `<package>`, or by a file that EMOTION_PLUGINS lists. A name can reach nothing else,
    so a model file cannot choose what is imported.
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

    def factory(self, kind: object) -> Callable[..., Product]:
        """The class or function registered under this name, imported if need be."""
        if not isinstance(kind, str):
            raise InputError(f"The config of a {self.noun} must name it, as in `kind: NAME`.")
        if kind not in self._factories:
            self._import(kind)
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

    def _import(self, kind: str) -> None:
        """Import the module of this name from the package or one of its subpackages, and no other."""
        for folder in map(Path, importlib.import_module(self.package).__path__):
            places = {self.package: folder}
            places |= {f"{self.package}.{file.parent.name}": file.parent for file in folder.glob("*/__init__.py")}
            for package, place in places.items():
                if any(module.name == kind for module in pkgutil.iter_modules([str(place)])):
                    importlib.import_module(f"{package}.{kind}")


def _conforms(value: Any, annotation: Any) -> bool:
    """Whether the value, as the JSON that a model file holds, has the annotated type."""
    if (adapter := _adapter(annotation)) is None:
        return True
    try:
        # A file's name may hold bytes that are not UTF-8.
        adapter.validate_json(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (TypeError, ValueError):
        return False
    return True


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any] | None:
    """A validator for the annotation. None where that is missing, is a string or has no JSON form.

    Mappings too are left to the factory, which can say what their keys mean.
    """
    is_mapping = any(get_origin(each) in (dict, Mapping) for each in (annotation, *get_args(annotation)))
    if is_mapping or annotation in (inspect.Parameter.empty, Any) or isinstance(annotation, str):
        return None
    try:
        return TypeAdapter(annotation, config=ConfigDict(strict=True, allow_inf_nan=False))
    except PydanticUserError:
        return None


def _hint(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return f": choose from {', '.join(map(str, get_args(annotation)))}"
    return f": it takes {inspect.formatannotation(annotation).replace('collections.abc.Sequence', 'list')}"
