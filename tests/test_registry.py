import sys

import pytest

from emotion.errors import InputError
from emotion.frontends import FRONT_ENDS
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
