import json
import re
import shutil
import string
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sklearn.metrics import recall_score

from emotion.evaluation.wording import visible
from emotion.reporting.markup import Table, as_markdown, latex_text
from tests.evaluation.made_up import made_up, rated, with_fields, write_run

SIGNS = st.text(string.punctuation + "aw \n\x1b") | st.text()


def parsed(markdown):
    """Each table's rows. Any markup within a line would give a token that is not text."""
    tables, tokens = [], MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    for before, token in zip([None, *tokens], tokens, strict=False):
        assert all(child.type == "text" for child in token.children or ())
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif token.type == "inline" and before.type in ("th_open", "td_open"):
            tables[-1][-1].append("".join(child.content for child in token.children))
    return tables


@given(SIGNS)
def test_any_text_is_a_markdown_cell(text):
    cell = f"a{text}z"
    table = Table(cell, [cell, "b"], 1, [[[cell, "1"]]], [cell])
    assert parsed(as_markdown([table])) == [[[visible(cell), "b"], [visible(cell), "1"]]]


@pytest.mark.parametrize("start", ["1. ", "01) ", "- ", "+ ", "--- ", "    ", "2024"])
def test_a_note_that_begins_with_the_name_of_the_data_is_a_paragraph(start):
    markdown = as_markdown([Table("a", ["b"], 1, [], [f"{start}pilot"])])
    assert MarkdownIt("commonmark").render(markdown).endswith(f"<p>{start.lstrip()}pilot</p>\n")


@given(SIGNS)
def test_latex_gets_no_sign_that_it_would_act_on(text):
    harmless = r"\\[#$%&_{}]|\\text[a-z]+\{\}|\\texttt\{\\char34\}|\{[][*]?\}|\$(\\pm|-)\$"
    assert not set(re.sub(harmless, "", latex_text(text))) & set("\\{}#$%&_~^[]\n")


@pytest.fixture
def study(tmp_path, compared):
    """Two models with two seeds on two corpora, and a third on one of them."""
    for data, skill in {"emodb": 3, "R&D_1": 1}.items():
        for number, kind in enumerate(["svm", string.punctuation, "lone"][: 2 + (data == "emodb")]):
            for seed in range(2):
                settings = {"data": {"kind": data}, "model": {"kind": kind}, "seed": seed}
                predictions = made_up(skill=skill - number / 2, seed=seed, audio=data)
                facts = {"data": data, "shares_speakers": data != "emodb", "validation_by_fold": [number / 4] * 10}
                write_run(tmp_path / data / f"{number}{seed}", predictions, settings, **facts)
    return compared()[0]


def test_a_study_has_a_column_for_each_data_set(tmp_path, study):
    scores, spans = (
        [form.format(*(100 * float(row[name]) for name in names)) for row in study]
        for form, *names in [("{:.1f} ± {:.1f}", "uar", "uar_deviation"), ("[{:.1f}, {:.1f}]", "uar_low", "uar_high")]
    )
    markdown = (tmp_path / "comparison.md").read_text("utf-8")
    across, first, second = parsed(markdown)
    assert across == [
        ["model", "emodb", "R&D_1"],
        ["svm", scores[0], scores[3]],
        ["", spans[0], spans[3]],
        [string.punctuation, scores[1], scores[4]],
        ["", spans[1], spans[4]],
        ["Search", "n/a", scores[4]],
        ["", "", spans[4]],
    ]
    assert [row[1] for row in first] == ["model", "svm", string.punctuation, "lone", "Search over 3 settings"]
    assert [row[-1] for row in second] == ["Chosen", "0/10", "10/10", ""]
    for text in (markdown, (tmp_path / "comparison.tex").read_text("utf-8")):
        assert text.count("Speakers are shared between training and test") == 2


def tables(folder):
    return parsed((folder / "comparison.md").read_text("utf-8"))


def test_each_rating_has_a_column(tmp_path, compared):
    def ccc(x, y):
        return 2 * np.cov(x, y, bias=True)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)

    seeds = [rated(names=("arousal", "=a|b"), seed=seed) for seed in range(2)]
    for seed, predictions in enumerate(seeds):
        write_run(tmp_path / str(seed), predictions, {"seed": seed})
    (row,) = compared()[0]
    scores = np.array([[*map(ccc, each.truth.T, each.answers.T)] for each in seeds]).T
    assert [float(row["ccc/arousal"]), float(row["ccc/=a|b"])] == pytest.approx(scores.mean(1))
    assert tables(tmp_path)[1][:2] == [
        ["#", "Setting", "arousal", "=a|b"],
        ["1", "meslin on acoustic", *(f"{own.mean():.3f} ± {own.std(ddof=1):.3f}" for own in scores)],
    ]


def test_each_corpus_has_a_column_also_in_a_search(tmp_path, compared):
    """Even folds test the corpus a and choose the first setting. Odd ones test b and choose the second."""
    expected = []
    for number, skill in enumerate([3, 1]):
        predictions = with_fields(made_up(skill=skill), corpus="ab")
        by_fold = [float(fold % 2 == number) for fold in range(10)]
        write_run(tmp_path / str(number), predictions, {"model": {"kind": f"m{number}"}}, validation_by_fold=by_fold)
        truth, predicted = predictions.truth, predictions.predicted
        expected.append([recall_score(truth[first::2], predicted[first::2], average="macro") for first in (0, 1)])
    expected.append([expected[0][0], expected[1][1]])
    found = [*compared()[0], *json.loads((tmp_path / "search.json").read_text())]
    assert np.allclose([[float(each[f"uar_by_corpus/{name}"]) for name in "ab"] for each in found], expected)
    heading, *lines = tables(tmp_path)[1]
    assert heading == ["#", "model", "a", "b"]
    assert [line[2:] for line in lines[::2]] == [[f"{100 * uar:.1f}" for uar in own] for own in expected]
    assert "not directly comparable" not in (tmp_path / "comparison.md").read_text("utf-8")


def test_a_corpus_with_other_classes_or_one_speaker_is_marked(tmp_path, compared):
    write_run(tmp_path / "run", with_fields(made_up(), corpus=["lone", *["rest"] * 199]))
    compared()
    markdown = (tmp_path / "comparison.md").read_text("utf-8")
    assert "not directly comparable" in markdown
    assert "how speakers differ: lone." in markdown


def test_a_caption_repeats_nothing_and_names_no_default(tmp_path, compared):
    for name, predictions, keep in [("classes", made_up(), None), ("ratings", rated(audio="b"), ["a"])]:
        settings = {"data": {"kind": "emodb", "keep": keep}, "target": {"kind": name}, "protocol": {"kind": name}}
        write_run(tmp_path / name, predictions, settings)
    compared()
    assert (
        (tmp_path / "comparison.md")
        .read_text("utf-8")
        .startswith("UAR (%) on emodb; 10 folds, one speaker left out.\n")
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path, study):
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{comparison}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"Overfull" in done.stdout) == (0, False), done.stdout
