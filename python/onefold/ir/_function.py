"""Functions and modules."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._core import ir as core
from .._errors import InvalidInput
from .._handle import Handle, as_dict, as_list, as_names, expect, signature_of
from ._build import arguments_for, as_result
from ._types import Type
from ._value import Result, Value, parameter


class Function(Handle):
    """Parameters, and the result that is computed from them. It is immutable.

    Args:
        params: Made by `parameter`.
        result: A value, or a tuple of them. Or a Python function that is called once, on the parameters, and
            gives that: then every `ref_write` in it happens, in order, even if the result does not need it.
        attrs: Numbers, strings and lists of integers. The compiler reads "primitive", "composite", "backend"
            and "symbol".
    """

    __module__ = "onefold.ir"
    __slots__ = ()

    def __new__(
        cls,
        params: Sequence[Value],
        result: Result | Callable[..., Result],
        attrs: Mapping[str, Any] | None = None,
    ) -> Function:
        listed = as_list(params, "params")

        def body() -> Value:
            is_python = callable(result) and not isinstance(result, Value)
            return as_result(result(*listed) if is_python else result)  # type: ignore[operator]

        return core.trace_function(listed, body, as_dict(attrs, "attrs"))

    if not TYPE_CHECKING:
        __init__ = object.__init__

    @property
    def params(self) -> tuple[Value, ...]:
        return core.function_params(self)

    @property
    def result(self) -> Value:
        """In a function with effects this is a node "after", whose last input is what callers get."""
        return core.function_result(self)

    @property
    def nodes(self) -> tuple[Value, ...]:
        """All that the result needs but the parameters, each after its inputs."""
        return core.function_nodes(self)

    @property
    def attrs(self) -> dict[str, Any]:
        return core.function_attrs(self)

    @property
    def type(self) -> Type:
        return core.function_type(self)

    def with_result(self, result: Result) -> Function:
        """The same parameters, attributes and checks of sizes, with another result."""
        return core.remake_function(self, as_result(result), self.attrs)

    def with_attrs(self, /, **changes: Any) -> Function:
        """The same function with these attributes set. None removes one."""
        attrs = {key: value for key, value in (self.attrs | changes).items() if value is not None}
        return core.remake_function(self, self.result, attrs)

    def __call__(self, *arguments: Result) -> Value:
        """A node that calls it. To run it, see `evaluate` and `onefold.compile`."""
        types = tuple([param.type for param in self.params])
        values = arguments_for(types, arguments)
        if tuple([value.type for value in values]) == types:
            return core.build("call", values, {"callee": self})
        # Only the call of a function value gives the parameters' symbolic sizes their values.
        return core.build("closure", [], {"function": self})(*values)

    def __str__(self) -> str:
        return core.function_text(self)

    def __repr__(self) -> str:
        return f"<onefold.ir.Function {self.type}>"


def function(*types: Type) -> Callable[[Callable[..., Result]], Function]:
    """A decorator that makes a `Function` of a Python function, whose parameters have these types."""

    def decorate(body: Callable[..., Result]) -> Function:
        return Function(parameters_of(body, types), body)

    return decorate


def parameters_of(body: Callable[..., object], types: Sequence[Type]) -> list[Value]:
    """They are named as the Python function's are."""
    signature = signature_of(body, "the body")
    try:
        bound = signature.bind(*types).arguments
    except TypeError:
        raise InvalidInput(f"{len(types)} types do not fit a function that takes {signature}") from None
    names: list[str] = []
    for name, given in bound.items():
        is_variadic = signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"{name}{i}" for i in range(len(given))] if is_variadic else [name]
    return [
        parameter(name, expect(t, Type, f"the type of '{name}'"))
        for name, t in zip(names, types, strict=True)
    ]


class Module(Handle, Mapping[str, Function]):
    """Functions by name, which may call one another. A model is its function "main". It is immutable.

    `str` gives the .ofir text. == asks whether two are the same object: see `structural_equal`.

    Args:
        functions: By name, or one function, which is then "main".
        output_names: Of the fields of the tuple that "main" gives, or of its one result.
    """

    __module__ = "onefold.ir"
    __slots__ = ("_functions", "_is_verified")
    _functions: dict[str, Function]
    _is_verified: bool

    def __init__(
        self, functions: Function | Mapping[str, Function], output_names: str | Sequence[str] = ()
    ) -> None:
        named = {"main": functions} if isinstance(functions, Function) else as_dict(functions, "functions")
        names = as_names(output_names, "output_names")
        self._handle = core.make_module(named, names)._handle
        self._functions, self._is_verified = named, False
        if names:
            result = self["main"].result.type
            count = len(result.fields) if result.kind == "tuple" else 1
            if len(names) != count:
                raise InvalidInput(f"there are {len(names)} output names, and 'main' has {count} outputs")

    @property
    def main(self) -> Function:
        return self["main"]

    @property
    def output_names(self) -> tuple[str, ...]:
        return core.module_output_names(self)

    def with_functions(self, functions: Mapping[str, Function | None]) -> Module:
        """The same module with these functions added or replaced. None removes one."""
        merged = self._by_name() | as_dict(functions, "functions")
        kept = {name: function for name, function in merged.items() if function is not None}
        return core.make_module(kept, self.output_names)

    def __getitem__(self, name: str) -> Function:
        if not isinstance(name, str) or name not in self._by_name():
            raise _NoSuchFunction(f"the module has no function {name!r}; it has {list(self)}")
        return self._by_name()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._by_name()))

    def __len__(self) -> int:
        return len(self._by_name())

    def __eq__(self, other: object) -> bool:
        return self is other

    __hash__ = object.__hash__

    def __str__(self) -> str:
        return core.module_text(self)

    def __repr__(self) -> str:
        return f"<onefold.ir.Module {', '.join(f'{name}: {f.type}' for name, f in self.items())}>"

    def _by_name(self) -> dict[str, Function]:
        if not hasattr(self, "_functions"):
            self._functions = core.module_functions(self)
        return self._functions


class _NoSuchFunction(InvalidInput, KeyError):
    __str__ = Exception.__str__


def map_functions(module: Module, rewrite: Callable[[Function], Function]) -> Module:
    changed = {name: new for name, old in module.items() if (new := rewrite(old)) is not old}
    return module.with_functions(changed) if changed else module


def as_module(graph: object) -> Module:
    """A well-formed module: nothing that runs or rewrites one is given any other."""
    module = Module(graph) if isinstance(graph, Function) else expect(graph, Module, "the module")
    if not getattr(module, "_is_verified", False):
        core.verify(module)
        module._is_verified = True
    return module
