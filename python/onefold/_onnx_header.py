"""What an ONNX file says of itself and the compiler does not keep: its metadata and its declared sizes."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass

_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}

DeclaredShape = list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Header:
    metadata: ModelMetadata
    inputs: dict[str, DeclaredShape]
    outputs: dict[str, DeclaredShape]
    overridable: list[str]  # The initializers that are also inputs.


class _Message:
    """The fields of a protobuf message, by number."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._position = 0
        self._numbers: dict[int, int] = {}
        self._parts: dict[int, list[memoryview]] = {}
        while self._position < len(data):
            field, wire_type = divmod(self._varint(), 8)
            if wire_type == _VARINT:
                self._numbers[field] = self._varint()
                continue
            size = self._varint() if wire_type == _DELIMITED else _FIXED_WIDTHS[wire_type]
            if not 0 <= size <= len(data) - self._position:
                raise ValueError("a field is cut off")
            self._parts.setdefault(field, []).append(data[self._position : self._position + size])
            self._position += size

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = self._data[self._position]
            self._position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - 2**64 if value >= 2**63 else value
        raise ValueError("a number is too long")

    def number(self, field: int, default: int = 0) -> int:
        return self._numbers.get(field, default)

    def text(self, field: int) -> str:
        return str(self._parts[field][-1], "utf-8", "surrogateescape") if field in self._parts else ""

    def children(self, field: int) -> Iterator["_Message"]:
        return map(_Message, self._parts.get(field, []))

    def child(self, field: int) -> "_Message":
        return next(self.children(field), None) or _Message(memoryview(b""))


def read_header(source: str | bytes) -> Header:
    """From a path or from the file's content. The field numbers are those of onnx.proto.

    Raises OSError, ValueError or LookupError if it is no ONNX model.
    """
    if isinstance(source, bytes):
        model = _Message(memoryview(source))
    else:
        with open(source, "rb") as file:
            model = _Message(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
    graph = next(model.children(7), None)
    if graph is None:
        raise ValueError("it has no graph")
    metadata = ModelMetadata(
        producer_name=model.text(2),
        graph_name=graph.text(2),
        graph_description=graph.text(10),
        domain=model.text(4),
        description=model.text(6),
        version=model.number(5, default=2**63 - 1),  # ONNX Runtime's "no version".
        custom_metadata_map={entry.text(1): entry.text(2) for entry in model.children(14)},
    )
    inputs, outputs = ({info.text(1): _shape(info) for info in graph.children(i)} for i in (11, 12))
    # Before IR version 4 every initializer had to be listed as an input, so that says nothing.
    initializers = {tensor.text(8) for tensor in graph.children(5)} if model.number(1) >= 4 else set()
    return Header(metadata, inputs, outputs, [name for name in inputs if name in initializers])


def _shape(info: _Message) -> DeclaredShape:
    return [_size(dimension) for dimension in info.child(2).child(1).child(2).children(1)]


def _size(dimension: _Message) -> int | str | None:
    size = dimension.number(1, default=-1)
    return size if size >= 0 else dimension.text(2) or None
