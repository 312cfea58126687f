"""The rows of JSON Lines, or of one JSON list of objects. The objects' keys are the header."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emotion.data.tables.table import Sheet, require_within_limits
from emotion.errors import InputError, require

MOST_KEYS = 200
#: EmoBox's keys. Its `channel` is how many channels the file has.
_EMOBOX = {"key", "dataset", "wav", "channel"}
_STARTS, _ENDS = ("start", "begin", "offset", "start_time"), ("end", "stop", "duration", "end_time")
_NEXT_VALUE = re.compile(r"[^\s,]")


def is_json(path: Path, text: str) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson") or bool(re.match(r'\s*(\[\s*)?\{\s*"', text))


def json_objects(path: Path, text: str) -> Sheet:
    objects = list(_numbered_values(path, text))
    if len(objects) == 1 and isinstance(objects[0][1], list):
        objects = list(enumerate(objects[0][1], 1))
    elif len(dict(objects)) < len(objects):
        # Some share a line, so they are numbered in turn.
        objects = list(enumerate((value for _, value in objects), 1))
    require_within_limits(path, lines=len(objects))
    for number, value in objects:
        require(isinstance(value, dict), f'Row {number} of {path} is not a JSON object, such as {{"path": "a.wav"}}.')
    objects = [(number, _with_nested_cut(value)) for number, value in objects]
    keys = dict.fromkeys(key for _, value in objects for key in value)
    require(len(keys) <= MOST_KEYS, f"{path} has more than the limit of {MOST_KEYS} keys. Write one object a row.")
    renamed = {"channel": "channels"} if keys.keys() >= _EMOBOX else {}
    rows = {number: [_as_cell(value.get(key)) for key in keys] for number, value in objects}
    return {0: [renamed.get(key, key) for key in keys]} | rows if keys else {}


def _numbered_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each value with the line on which it starts. Numbers stay as they are written."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    line, start, end = 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not valid JSON. {error}.") from error
        except RecursionError as error:
            raise InputError(f"{path} is nested too deeply in line {line}.") from error
        yield line, value


def _with_nested_cut(row: dict[str, Any]) -> dict[str, Any]:
    """The times in `"audio": {"path": "a.wav", "start": 1, "end": 2}` are the row's, unless it has a start itself."""
    cuts = [cell for cell in row.values() if isinstance(cell, dict) and cell.keys() & _STARTS and cell.keys() & _ENDS]
    if len(cuts) != 1 or row.keys() & _STARTS:
        return row
    return row | {key: cell for key, cell in cuts[0].items() if key in _STARTS + _ENDS}


def _as_cell(value: Any) -> str:
    # Hugging Face writes an audio column as {"bytes": null, "path": "a.wav"}.
    if isinstance(value, dict) and "path" in value:
        value = value["path"]
    if isinstance(value, list) and len(value) == 2 and all(re.fullmatch(r"[\d.:]+", str(each)) for each in value):
        # A range, as a CSV file would hold it.
        return f"[{value[0]}, {value[1]}]"
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)
