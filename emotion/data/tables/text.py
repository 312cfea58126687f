"""The rows of a text file, under each separator that it may have."""

import csv
import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from emotion.data.tables.readings import Reading, require_rows
from emotion.errors import InputError, require

LONGEST_LINE = 200_000
#: What spreadsheets save as "CSV UTF-8", "Unicode Text" and, in Western Europe and the Americas, "CSV".
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def separations(path: Path, content: bytes, encoding: str | None) -> list[Reading]:
    require_rows(path, max(content.count(b"\n"), content.count(b"\r")))
    # As bytes, since `str.splitlines` also breaks at characters that a cell may hold.
    lines = _text(path, content, encoding).encode().splitlines(keepends=True)
    longest = max(map(len, lines), default=0)
    require(longest <= LONGEST_LINE, f"{path} has a line longer than the limit of {LONGEST_LINE:,} bytes.")

    def rows(separator: str) -> Iterator[list[str]]:
        # A quotation that is left open swallows this last line along with the others, which gives it away.
        ended = itertools.chain(map(bytes.decode, lines), ["\0"])
        for row in csv.reader(ended, delimiter=separator, skipinitialspace=True):
            if row == ["\0"]:
                return
            if row and row[-1].endswith("\0"):
                raise csv.Error
            yield row

    return [functools.partial(rows, separator) for separator in ",;\t|"]


def _text(path: Path, content: bytes, encoding: str | None) -> str:
    advice = "Save it as CSV UTF-8 or .xlsx, or name its encoding, as in data.encoding=cp1251."
    if encoding is None:
        # The first encoding that fits counts. The library's own ranking can put cp1252 above valid UTF-8.
        fits = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1e9, enable_fallback=False)
        fit = min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default=None)
        # Nearly any bytes pass for cp1252, but other scripts then show as runs of accented letters.
        if fit is None or (fit.encoding == "cp1252" and re.search(r"[^\0-\x7f]{4}", str(fit))):
            raise InputError(f"{path} is neither an .xlsx workbook nor text in a usual encoding. {advice}")
        text = str(fit)
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read as {encoding}. {advice}") from error
    require("\0" not in text, f"{path} holds NUL bytes, so it is not a text table. {advice}")
    return text.removeprefix("\ufeff")
