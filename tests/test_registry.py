import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
import torch

from emotion.errors import InputError
from emotion.frontends import FRONT_ENDS
from emotion.models import MODELS
from emotion.registry import Registry


@pytest.mark.parametrize("kind", ["os", "os.path", "..audio", "base", ""])
def test_a_name_reaches_only_registered_factories(kind):
    with pytest.raises(InputError, match="There is no front end"):
        FRONT_ENDS.build({"kind": kind})


@pytest.mark.parametrize("settings", [{}, {"kind": None}, {"kind": ["mfcc"]}])
def test_a_config_must_name_its_kind(settings):
    with pytest.raises(InputError, match="kind: NAME"):
        FRONT_ENDS.build(settings)


@pytest.mark.parametrize("settings", [{"columns": 2.5}, {"columns": True}, {"columns": 2, "hop": float("nan")}, {}])
def test_settings_are_checked_against_the_factory(settings):
    with pytest.raises(InputError, match="precomputed"):
        FRONT_ENDS.build({"kind": "precomputed", **settings})


def test_another_package_adds_a_kind_by_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text("def doubled(number: int = 2):\n    return 2 * number\n")
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info" / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info" / "entry_points.txt").write_text("[emotion.frontends]\ntwice = plugin:doubled\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry("front end", "emotion.frontends")
    assert registry.complete({"kind": "twice"}) == {"kind": "twice", "number": 2}
    assert registry.build({"kind": "twice", "number": 4}) == 8
    del sys.modules["plugin"]


PLUGIN = (
    "from emotion.models import MODELS\n\n@MODELS.register('mine')\ndef mine(number: int = 2):\n    return number\n"
)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.setattr(MODELS, "_factories", dict(MODELS._factories))
    monkeypatch.setenv("EMOTION_PLUGINS", f"{tmp_path / 'my_network.py'}{os.pathsep}")
    yield tmp_path / "my_network.py"
    sys.modules.pop("my_network", None)


def test_a_listed_file_adds_a_kind_and_runs_once(plugin, capsys):
    plugin.write_text(PLUGIN + "print('imported')\n")
    assert MODELS.build({"kind": "mine", "number": 4}) == 4
    with pytest.raises(InputError, match=r"There is no model 'other'.*EMOTION_PLUGINS"):
        MODELS.factory("other")
    assert capsys.readouterr().out == "imported\n"


def test_a_listed_file_that_the_user_has_imported_does_not_run_again(plugin, monkeypatch, capsys):
    plugin.write_text("print('imported')\n")
    monkeypatch.syspath_prepend(plugin.parent)
    importlib.import_module("my_network")
    with pytest.raises(InputError, match="There is no model"):
        MODELS.factory("other")
    assert capsys.readouterr().out == "imported\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("my_network.py", None, "no such file"),
        ("my_network.txt", PLUGIN, r"not a \.py file"),
        ("my.network.py", PLUGIN, "cannot hold a dot"),
        ("json.py", PLUGIN, "another module is named 'json'"),
        ("colorsys.py", PLUGIN, "another module is named 'colorsys'"),
        ("my_network.py", "\n1 / 0\n", "failed at line 2: ZeroDivisionError"),
        ("my_network.py", "def (", "SyntaxError.*line 1"),
    ],
)
def test_a_listed_file_that_cannot_be_imported_is_named(plugin, monkeypatch, name, text, message):
    if text:
        plugin.with_name(name).write_text(text)
    monkeypatch.setenv("EMOTION_PLUGINS", str(plugin.with_name(name)))
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            MODELS.factory("mine")


def typed(
    rate: float = 1.0,
    count: int | None = None,
    switch: bool = False,
    names: Sequence[str] = (),
    pair: tuple[int, int] = (1, 2),
    mode: Literal["a", "b"] = "a",
    path: Path = "",
    later: "int" = 0,
    tensor: torch.Tensor | None = None,
    free=None,
):
    pass


def completed(**settings):
    registry = Registry("model", "emotion.models")
    registry.register("typed")(typed)
    return registry.complete({"kind": "typed", **settings})


def test_settings_of_the_right_types_come_through_unchanged():
    settings = {"rate": 2, "names": ("a", "\udcff"), "pair": [3, 4], "path": "a/b", "later": "x", "free": object}
    kept = completed(**settings)
    assert all(kept[name] is value for name, value in settings.items())


@pytest.mark.parametrize(
    ("name", "values", "hint"),
    [
        ("rate", [True, "1", None, float("inf"), float("nan"), 10**400, np.float32(1)], "it takes float"),
        ("count", [True, 1.0, "1", np.int64(1)], r"it takes int \| None"),
        ("switch", [1, "true"], "it takes bool"),
        ("names", ["ab", [1], {"a": "b"}], r"it takes list\[str\]"),
        ("mode", ["c", ["a"]], "choose from a, b"),
    ],
)
def test_a_setting_of_the_wrong_type_is_named(name, values, hint):
    for value in values:
        with pytest.raises(InputError, match=f"cannot take .* for '{name}': {hint}"):
            completed(**{name: value})
