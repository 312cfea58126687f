"""Reads and adds to an ONNX file as protobuf's bytes, which needs no `onnx` package and copies no weights."""

from collections.abc import Iterator
from pathlib import Path

#: Field numbers from onnx.proto.
GRAPH, METADATA = 7, 14
GRAPH_OUTPUT, VALUE_NAME = 12, 1
ENTRY_KEY, ENTRY_VALUE = 1, 2
NODE_DOMAIN, TENSOR_EXTERNAL_DATA = 7, 13
#: For each kind of message, the fields that lead on to nodes or tensors, and their kinds.
PARTS = {
    "model": {GRAPH: "graph", 20: "training", 25: "function"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
#: Protobuf's wire types, and the sizes of those that have one.
VARINT, SIZED, FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def is_exported(path: Path) -> bool:
    """Whether a file is an exported model, by its suffix or by its first bytes: ONNX's version and the exporter."""
    try:
        with path.open("rb") as file:
            opening = file.read(11) if path.is_file() else b""
    except OSError:
        opening = b""
    is_safetensors = opening[4:9] == b"\0\0\0\0{"
    return opening[2:] == b"\x12\x07pytorch" or (path.suffix.lower() == ".onnx" and not is_safetensors)


def require_self_contained(message: memoryview, kind: str = "model") -> None:
    """Raise a `ValueError` unless it holds only standard operators and their weights. Others can read files."""
    if kind not in PARTS:
        raise ValueError(f"it holds a {kind} section")
    for number, content in fields(message):
        if (kind, number) == ("tensor", TENSOR_EXTERNAL_DATA):
            raise ValueError("it refers to data in another file")
        if (kind, number) == ("node", NODE_DOMAIN) and content not in (b"", b"ai.onnx"):
            raise ValueError("it holds an operator that is not standard")
        if number in PARTS[kind]:
            require_self_contained(content, PARTS[kind][number])


def metadata(model: memoryview) -> dict[str, str]:
    entries = (dict(fields(entry)) for number, entry in fields(model) if number == METADATA)
    return {str(each.get(ENTRY_KEY, b""), "utf-8"): str(each.get(ENTRY_VALUE, b""), "utf-8") for each in entries}


def metadata_entry(key: str, value: str) -> bytes:
    """Bytes to append to a model. Protobuf merges messages that follow each other."""
    return _field(METADATA, _field(ENTRY_KEY, key.encode()) + _field(ENTRY_VALUE, value.encode()))


def further_output(name: str) -> bytes:
    """Bytes to append to a model, which make one of its graph's inner values an output."""
    return _field(GRAPH, _field(GRAPH_OUTPUT, _field(VALUE_NAME, name.encode())))


def fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and content of each field that is a message, a text or bytes. A `ValueError` if it is no message."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, wire_type = divmod(key, 8)
        # A parser may drop the high bits of a larger key, and so read another field than this does.
        if not 8 <= key < 2**32 or wire_type not in (VARINT, SIZED, *FIXED_SIZES):
            raise ValueError("it is not protobuf")
        size, at = (FIXED_SIZES[wire_type], at) if wire_type in FIXED_SIZES else _varint(message, at)
        if wire_type != VARINT:
            if (at := at + size) > len(message):
                raise ValueError("it ends too soon")
            if wire_type == SIZED:
                yield number, message[at - size : at]


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """A varint's value, and the position after it."""
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, start + count + 1
    raise ValueError("it ends too soon")


def _field(number: int, content: bytes) -> bytes:
    return _as_varint(8 * number + SIZED) + _as_varint(len(content)) + content


def _as_varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _as_varint(value >> 7)
