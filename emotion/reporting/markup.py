"""Tables of plain text as Markdown and as LaTeX. Everything in them is escaped, so users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from emotion.evaluation.wording import visible

#: What CommonMark, GitHub or Pandoc would act on within a line.
MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#^@{}]|:(?! )|(?<=www)\.|-(?=-)")
#: Where a backslash keeps a paragraph from opening a list, as after `1` in `1. pilot`.
LIST_MARK = re.compile(r"^(?:\d+(?=[.)])|(?=[-+]))")
LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    # After the end of a row, a bare [ or * would be read as its argument.
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "−": "$-$",
    }
)


class Table(NamedTuple):
    caption: str
    headings: list[str]
    #: The first so many columns hold text, and the rest figures.
    text_columns: int
    #: Blocks of rows, with a rule between two blocks.
    blocks: list[list[list[str]]]
    notes: list[str]


def markdown_text(text: str) -> str:
    return MARKDOWN_SIGNS.sub(r"\\\g<0>", visible(text))


def _markdown_paragraph(text: str) -> str:
    return LIST_MARK.sub(r"\g<0>\\", markdown_text(text).lstrip())


def latex_text(text: str) -> str:
    """Doubled hyphens and commas are parted, since fonts join them."""
    return re.sub(r"([-,])(?=\1)", r"\1{}", visible(text).translate(LATEX_SIGNS))


def as_markdown(tables: Iterable[Table]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    paragraphs = []
    for table in tables:
        rule = line("---" if side == "l" else "---:" for side in _sides(table))
        heading, *rows = (line(map(markdown_text, row)) for block in [[table.headings], *table.blocks] for row in block)
        paragraphs += [_markdown_paragraph(table.caption), "\n".join([heading, rule, *rows])]
        paragraphs.append(_markdown_paragraph(" ".join(table.notes)))
    return "\n\n".join(paragraphs) + "\n"


def as_latex(tables: Iterable[Table]) -> str:
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *map(_latex_table, tables)]) + "\n"


def _latex_table(table: Table) -> str:
    """A table that is wider than the line is scaled down to fit."""

    def lines(block: Sequence[Sequence[str]]) -> str:
        return "\n".join(rf"    {' & '.join(map(latex_text, row))} \\" for row in block)

    return "\n".join(
        [
            r"\begin{table}",
            r"  \centering\small",
            rf"  \caption{{{latex_text(table.caption)}}}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"  \begin{{tabular}}{{{_sides(table)}}}",
            r"    \toprule",
            "\n    \\midrule\n".join(lines(block) for block in [[table.headings], *table.blocks] if block),
            r"    \bottomrule",
            r"  \end{tabular}}",
            rf"  \par\smallskip\parbox{{\linewidth}}{{\footnotesize {latex_text(' '.join(table.notes))}}}",
            r"\end{table}",
        ]
    )


def _sides(table: Table) -> str:
    return "l" * table.text_columns + "r" * (len(table.headings) - table.text_columns)
