import re
import shutil
import string
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from emotion.evaluation.wording import visible
from emotion.reporting.markup import Table, as_markdown, latex_text
from tests.evaluation.made_up import made_up, write_run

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


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path, study):
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{comparison}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"Overfull" in done.stdout) == (0, False), done.stdout
