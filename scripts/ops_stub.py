"""Writes the type stub of the operators that come straight from the registry. Run it after adding one."""

import inspect
from pathlib import Path

from onefold.ops import _plain, _registry

STUB = Path(__file__).resolve().parents[1] / "python" / "onefold" / "ops" / "_plain.pyi"

HEADER = """\
# Written by scripts/ops_stub.py.
# ruff: noqa: E501, F401
# fmt: off
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from ..ir import Function, Operand, Type, Value
from ..ir._types import ShapeLike

OPERATORS: list[str]
"""


def declaration(op: str) -> str:
    function = _registry.function_for(op)
    signature = inspect.signature(function)
    text = str(signature)
    for annotation in {param.annotation for param in signature.parameters.values()}:
        text = text.replace(f": '{annotation}'", f": {annotation}")
    text = text.replace("-> 'Value'", "-> Value").replace("'", '"')
    return f'def {function.__name__}{text}:\n    """{function.__doc__}"""\n'


def stub() -> str:
    exported = "".join(f'    "{name}",\n' for name in sorted(_plain.__all__))
    return "\n".join([HEADER, f"__all__ = [\n{exported}]\n", *map(declaration, _plain.OPERATORS)])


if __name__ == "__main__":
    STUB.write_text(stub())
