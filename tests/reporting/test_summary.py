import pytest

from emotion.cli.summary import print_summary
from tests.evaluation.made_up import AWKWARD, made_up, metrics_of


def test_the_summary_has_the_result_and_where_it_is(tmp_path, capsys):
    folder = tmp_path / ("long " * 30 + "name")
    folder.mkdir()
    (folder / "report.html").touch()
    metrics = metrics_of(made_up(), notes=["Left out: calm."], skipped=[{"path": "a", "row": 1, "cause": "empty"}])
    print_summary(metrics, folder)
    output = capsys.readouterr().out
    low, high = metrics["uar_interval"]
    assert f"UAR {metrics['uar']:.1%} on emodb\n95% interval {low:.1%} to {high:.1%}, resampling speakers" in output
    assert ["fear", f"{metrics['recall']['fear']:.1%}"] in [line.split()[:2] for line in output.splitlines()]
    for expected in [metrics["protocol"], "Left out: calm.", "Skipped 1 utterance;", str(folder), "report.html"]:
        assert expected in output
    assert "model.safetensors" not in output


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"synthetic": True}, "synthetic"), ({"shares_speakers": True}, "are shared"), ({"is_test": False}, "not a test")],
)
def test_a_caveat_shows_only_where_it_holds(tmp_path, capsys, changes, words):
    print_summary(metrics_of(made_up(), **changes), tmp_path)
    assert words in capsys.readouterr().out
    print_summary(metrics_of(made_up()), tmp_path)
    assert words not in capsys.readouterr().out


def test_users_text_stays_text(tmp_path, capsys):
    print_summary(metrics_of(made_up(labels=AWKWARD), data="[/bold]", notes=["a\x9b\u202eb"]), tmp_path / "[blue]")
    output = capsys.readouterr().out
    assert "\x1b[2J" not in output
    for text in [*AWKWARD[:5], ":smile:", r"\x1b[2Jx", "[/bold]", r"a\x9b\u202eb", "[blue]"]:
        assert text in output
