import pytest

from emotion.cli.summary import print_summary
from tests.evaluation.made_up import AWKWARD, made_up, metrics_of, rated, with_fields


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


def test_groups_and_raters_are_printed_and_a_narrow_terminal_loses_only_details(tmp_path, capsys, monkeypatch):
    columns = {"extras": [{"[b]": "[red]"}, {}], "each_rating": [((1, 2, 3), (2, 2, 4)), ((0, 0, 1), (0, 1, 1))]}
    metrics = metrics_of(with_fields(rated(names=["arousal", "valence", "[i]"]), **columns), by=["[b]"])
    group, raters = metrics["by"]["[b]"][0], metrics["raters"]["valence"]
    main = "[red] {:.3f} {:.3f} to {:.3f}".format(group["mean_ccc"], *group["mean_ccc_interval"])
    for width, after in [(120, f"{group['ccc']['arousal']:.3f}"), (60, "100")]:
        monkeypatch.setenv("COLUMNS", str(width))
        print_summary(metrics, tmp_path)
        output = " ".join(capsys.readouterr().out.split())
        assert f"{main} {after}" in output
        assert f"valence {raters['model']:.3f} {raters['raters']:.3f} {raters['alpha']:.3f} 200" in output
