"""A user's own operator, defined by its expansion."""

import inspect
import math
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any, overload

import numpy as np

from .._core import ir as core
from .._errors import InvalidInput
from .._handle import expect_callable, signature_of
from ..ir import Value
from ..ir._build import as_result, forget_signatures
from ._registry import function_for

Expansion = Callable[..., Any]

# An operator lives as long as the process, and the compiler holds its expansion weakly.
_expansions: list[Expansion] = []

# The first word that an annotation, or the name of a default's type, contains.
_KINDS = {
    "ndarray": "tensor",
    "arraylike": "tensor",
    "dtype": "dtype",
    "[float": "tensor",
    "sequence": "ints",
    "list": "ints",
    "tuple": "ints",
    "bool": "flag",
    "float": "float",
    "int": "int",
    "str": "string",
}


@overload
def define(expansion: Expansion, /, *, name: str | None = None) -> Callable[..., Value]: ...
@overload
def define(*, name: str | None = None) -> Callable[[Expansion], Callable[..., Value]]: ...
def define(expansion: Expansion | None = None, /, *, name: str | None = None) -> Any:
    """A decorator that makes an operator of a function that computes it from other operators.

    The positional parameters are its inputs; one that defaults to None is optional. The keyword-only ones are
    its attributes: by annotation or by default, an int, float, bool, str, np.dtype, list of ints or array.
    It may give a tuple. It is called whenever a node is made or compiled, sees only its inputs' types, and
    must give the same graph each time.

    An operator named "DOMAIN.TYPE" also serves ONNX nodes of that custom domain and type. To define a name
    again replaces it, for new nodes.
    """
    if expansion is None:
        return lambda given: define(expect_callable(given, "the expansion"), name=name)
    op = getattr(expect_callable(expansion, "the expansion"), "__name__", "") if name is None else name

    def expand(inputs: Sequence[Value], attrs: dict[str, Any]) -> Value:
        result = expansion(*inputs, **attrs)
        if result is None:
            raise InvalidInput(f"the expansion of {op} gave no value")
        return as_result(result)

    core.define_operator(op, _signature_text(expansion), inspect.getdoc(expansion) or "", expand)
    _expansions.append(expand)
    forget_signatures()
    return function_for(op)


def _signature_text(expansion: Expansion) -> str:
    inputs, attrs = [], []
    for param in signature_of(expansion, "the expansion").parameters.values():
        if param.kind is Parameter.KEYWORD_ONLY:
            attrs.append(_attribute(param))
        elif param.kind is Parameter.VAR_POSITIONAL:
            inputs.append(param.name + "...")
        elif param.kind is Parameter.VAR_KEYWORD:
            raise InvalidInput(f"an operator names each of its attributes, and cannot take **{param.name}")
        elif param.default is None or param.default is Parameter.empty:
            inputs.append(param.name + ("?" if param.default is None else ""))
        else:
            raise InvalidInput(
                f"the input '{param.name}' has a default; to make it an attribute, put it after *"
            )
    return f"{', '.join(inputs)}; {', '.join(attrs)}"


def _attribute(param: Parameter) -> str:
    kind, default = _kind_of(param), param.default
    if default is Parameter.empty:
        return f"{param.name}: {kind}"
    if kind == "flag" and isinstance(default, bool):
        return f"{param.name}: flag = {str(default).lower()}"
    if kind in ("int", "float") and type(default) in (int, float) and math.isfinite(default):
        return f"{param.name}: {kind} = {default}"
    if kind == "ints" and isinstance(default, list | tuple):
        return f"{param.name}: ints = {list(default)}"
    if kind == "string" and isinstance(default, str) and '"' not in default:
        return f'{param.name}: string = "{default}"'
    return f"{param.name}?: {kind}"  # The node then lacks it, and the expansion has its own default.


def _kind_of(param: Parameter) -> str:
    if param.annotation is not Parameter.empty:
        text = inspect.formatannotation(param.annotation)
    elif (
        isinstance(param.default, list | tuple)
        and np.asarray(param.default).dtype.kind == "f"
        and param.default
    ):
        text = "ndarray"
    else:
        text = type(param.default).__name__
    if "dtypelike" in text.lower() or text.lower().startswith(("numpy.dtype", "np.dtype")):
        return "dtype"
    for word, kind in _KINDS.items():
        if word in text.lower():
            return kind
    raise InvalidInput(
        f"the attribute '{param.name}' needs an annotation or a default that tells its kind: "
        "int, float, bool, str, np.dtype, list[int] or np.ndarray"
    )
