"""The rows of a text file, under the separator that gives the best header."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from pathlib import Path

import charset_normalizer

from emotion.data.tables.table import HEADER_WITHIN, Sheet, require_within_limits
from emotion.errors import InputError, require

LONGEST_LINE = 200_000
#: What spreadsheets save as "CSV UTF-8", "Unicode Text" and, in Western Europe and the Americas, "CSV".
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def separated(path: Path, text: str, fit: Callable[[list[str]], tuple[int, int]]) -> Sheet:
    # As bytes, since `str.splitlines` also breaks at characters that a cell may hold.
    lines = text.encode().splitlines(keepends=True)
    require(all(len(line) <= LONGEST_LINE for line in lines), f"{path} has a line longer than {LONGEST_LINE:,} bytes.")

    def rows(separator: str) -> Iterator[list[str]]:
        # A quotation that is left open swallows this last line along with the others, which gives it away.
        reader = csv.reader(chain(map(bytes.decode, lines), ["\0"]), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            yield from ([cell.strip() for cell in row] for row in reader)

    best = max(",;\t|", key=lambda mark: max(map(fit, islice(filter(any, rows(mark)), HEADER_WITHIN)), default=(0, 0)))
    # A cell that holds both a tab and a line end has swallowed rows too, up to the next stray quotation mark.
    body = list(takewhile(lambda row: not any("\n" in cell and "\t" in cell for cell in row), rows(best)))
    require(body[-1:] == [["\0"]], f"{path} has a quotation mark near row {len(body)} that is never closed.")
    return {number: cells for number, cells in enumerate(body[:-1], 1) if any(cells)}


def decoded(path: Path, content: bytes, encoding: str | None) -> str:
    require_within_limits(path, lines=max(content.count(b"\n"), content.count(b"\r")))
    advice = "Save it as CSV UTF-8 or .xlsx, or name its encoding, as in data.encoding=cp1251."
    if encoding is None:
        # The first encoding that fits counts. The library's own ranking can put cp1252 above valid UTF-8.
        fits = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1e9, enable_fallback=False)
        fit = min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default=None)
        # Nearly any bytes pass for cp1252, but other scripts then show as runs of accented letters.
        if fit is None or (fit.encoding == "cp1252" and re.search(r"[^\0-\x7f]{4}", str(fit))):
            raise InputError(f"{path} is neither an .xlsx workbook nor text in a usual encoding. {advice}")
        encoding = fit.encoding
    try:
        text = content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as {encoding}. {advice}") from error
    require("\0" not in text, f"{path} holds NUL bytes, so it is not a text table. {advice}")
    return text.removeprefix("\ufeff")
