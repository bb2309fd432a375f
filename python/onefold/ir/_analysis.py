"""Questions about a graph, and the reference evaluator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import ir as core
from .._errors import InvalidInput, InvalidModel, brief
from .._handle import expect
from ._function import Function, Module, as_module
from ._value import Value

Graph = Module | Function | Value


def verify(graph: Module | Function) -> None:
    """Raises InvalidModel, with the cause, unless it is well-formed.

    That is: each type is right, no function has a free variable, each declared function is defined, and each
    symbolic size of "main" gets a value.
    """
    as_module(graph)


def is_well_formed(graph: Module | Function) -> bool:
    """Whether `verify` accepts it."""
    try:
        as_module(graph)
    except InvalidModel:
        return False
    return True


def free_variables(graph: Function | Value) -> tuple[Value, ...]:
    """The parameters that it uses and does not have, in the order of their first use."""
    return core.free_in_function(graph) if isinstance(graph, Function) else core.free_in_value(graph)


def uses(function: Function) -> dict[Value, list[Value]]:
    """The users of each parameter and node, once for each input. Being the result is no use."""
    nodes = expect(function, Function, "the function").nodes
    users: dict[Value, list[Value]] = {value: [] for value in function.params + nodes}
    for node in nodes:
        for value in node.inputs:
            users[value].append(node)
    return users


def structural_equal(a: Graph, b: Graph) -> bool:
    """Whether two modules, functions or values are the same but for origins and the names of parameters."""
    if isinstance(a, Module) and isinstance(b, Module):
        return core.modules_equal(a, b)
    if type(a) is not type(b):
        raise InvalidInput(f"a {type(a).__name__} cannot be compared with a {type(b).__name__}")
    return core.functions_equal(_closed(a), _closed(b))


def structural_hash(graph: Graph) -> int:
    """Equal for what is structurally equal, within one process."""
    return core.module_hash(graph) if isinstance(graph, Module) else core.function_hash(_closed(graph))


def evaluate(graph: Module | Function, /, *inputs: Any) -> tuple[NDArray[Any], ...]:
    """Runs the reference evaluator, which is slow and obviously right. Called as a compiled model is."""
    module = as_module(graph)
    if "main" not in module:
        raise InvalidModel("the module has no function 'main'")
    return tuple([np.array(result) for result in core.evaluate(module, inputs)])


def _closed(graph: object) -> Function:
    if isinstance(graph, Value):
        return Function(free_variables(graph), graph)
    if not isinstance(graph, Function):
        raise InvalidInput(f"expected a module, a function or a value, not {brief(graph)}")
    return graph
