"""Python functions for the operators of the compiler's registry."""

import inspect
import keyword
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from .._core import ir as core
from .._handle import expect
from ..ir import Value
from ..ir._build import build

_ANNOTATIONS = {
    "int": "int",
    "float": "float",
    "flag": "bool",
    "string": "str",
    "dtype": "DTypeLike",
    "ints": "Sequence[int]",
    "sizes": "ShapeLike",
    "tensor": "ArrayLike",
    "function": "Function",
    "type": "Type",
}


def names() -> list[str]:
    """The name of every operator, users' own included, as `Value.op` and `build` have it."""
    return list(core.operator_names())


def python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def is_users(op: str) -> bool:
    return core.describe_operator(op)[3]


def signature_of(op: str) -> inspect.Signature:
    """The inputs, then the attributes. One that is required may be given by position."""
    _, inputs, attrs, _ = core.describe_operator(op)
    params = []
    for name, optional, variadic in inputs:
        kind = Parameter.VAR_POSITIONAL if variadic else Parameter.POSITIONAL_OR_KEYWORD
        param = Parameter(python_name(name), kind, annotation="Operand")
        params.append(param.replace(default=None, annotation="Operand | None") if optional else param)
    has_fixed_inputs = not any(optional or variadic for _, optional, variadic in inputs)
    for name, attr_kind, optional, default in attrs:
        param = Parameter(
            python_name(name), Parameter.KEYWORD_ONLY, annotation=_ANNOTATIONS.get(attr_kind, "Any")
        )
        if default is not None:
            param = param.replace(default=default.name if attr_kind == "dtype" else default)
        elif optional:
            param = param.replace(default=None, annotation=f"{param.annotation} | None")
        elif has_fixed_inputs:
            param = param.replace(kind=Parameter.POSITIONAL_OR_KEYWORD)
        params.append(param)
    return inspect.Signature(sorted(params, key=lambda param: param.kind), return_annotation="Value")


def function_for(op: str) -> Callable[..., Value]:
    summary, inputs, attrs, _ = core.describe_operator(expect(op, str, "an operator's name"))
    signature = signature_of(op)

    def apply(*arguments: Any, **keywords: Any) -> Value:
        if (
            not keywords
            and not attrs
            and len(arguments) == len(inputs)
            and arguments[-1:]
            and arguments[-1] is not None
        ):
            return build(op, *arguments)
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{op}({', '.join(signature.parameters)}): {error}") from None
        operands: list[Any] = []
        for name, _, variadic in inputs:
            operands += given.get(python_name(name), ()) if variadic else [given.get(python_name(name))]
        while (
            operands
            and operands[-1] is None
            and len(operands) <= len(inputs)
            and inputs[len(operands) - 1][1]
        ):
            operands.pop()
        settings = {name: given.get(python_name(name)) for name, *_ in attrs}
        return build(op, *operands, **{name: value for name, value in settings.items() if value is not None})

    apply.__name__ = apply.__qualname__ = python_name(op)
    apply.__module__ = "onefold.ops"
    apply.__doc__ = summary
    apply.__signature__ = signature  # type: ignore[attr-defined]
    return apply
