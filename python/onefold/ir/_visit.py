"""Base classes for walking and rewriting a graph. They recurse into nested functions, never along a chain."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from .._core import ir as core
from .._errors import InvalidInput, brief
from ._build import as_result
from ._function import Function, Module, map_functions
from ._value import Result, Value

G = TypeVar("G", bound=Module | Function | Value)


class _Walker:
    def enters(self, function: Function) -> bool:
        """Whether to go into a nested function: a branch, a loop's body, a closure or a callee."""
        return True

    def _method_for(self, node: Value) -> Callable[[Value], Any] | None:
        return getattr(self, "visit_" + node.op.replace(".", "_"), None)


def _refuse(graph: object) -> InvalidInput:
    return InvalidInput(f"expected a module, a function or a value, not {brief(graph)}")


class Visitor(_Walker):
    """Call an instance on a module, a function or a value. It sees each node once, after its inputs.

    Define `visit_conv2d(self, node)` and so on for single operators, and `visit` for all the rest.
    """

    __module__ = "onefold.ir"

    def visit(self, node: Value) -> None:
        """Is given each node that has no method of its own."""

    def __call__(self, graph: Module | Function | Value) -> None:
        if isinstance(graph, Value):
            nodes = core.post_order(graph)
        elif isinstance(graph, Module | Function):
            functions = graph.values() if isinstance(graph, Module) else [graph]
            nodes = tuple([node for function in functions for node in function.params + function.nodes])
        else:
            raise _refuse(graph)
        self.__walk(nodes, set())

    def __walk(self, nodes: tuple[Value, ...], seen: set[Value]) -> None:
        for node in nodes:
            if node in seen:
                continue
            seen.add(node)
            for inner in core.node_functions(node):
                if self.enters(inner):
                    self.__walk(inner.params + inner.nodes, seen)
            (self._method_for(node) or self.visit)(node)


class Mutator(_Walker):
    """Call an instance on a module, a function or a value, and get the rewritten one.

    Define `visit_conv2d(self, node)` and so on for single operators, and `visit` for all the rest. Each is
    given a node whose inputs have been rewritten, and gives what takes its place, or None to keep it. That
    is not visited again. It may have another type: its users are then typed anew. Parameters stay.

    Attributes:
        original: During a visit, the node as it was before its inputs were rewritten: a key of `uses`.
    """

    __module__ = "onefold.ir"
    original: Value

    def visit(self, node: Value) -> Result | None:
        """Is given each node that has no method of its own."""
        return None

    def __call__(self, graph: G) -> G:
        if isinstance(graph, Module):
            return cast(G, map_functions(graph, lambda function: self.__function(function, {})))
        if isinstance(graph, Function):
            return cast(G, self.__function(graph, {}))
        if isinstance(graph, Value):
            return cast(G, self.__rebuild(core.post_order(graph), graph, {}))
        raise _refuse(graph)

    def __function(self, function: Function, done: dict[Function, Function]) -> Function:
        if function not in done:
            result = self.__rebuild(function.nodes, function.result, done)
            done[function] = function if result is function.result else function.with_result(result)
        return done[function]

    def __rebuild(self, nodes: tuple[Value, ...], root: Value, done: dict[Function, Function]) -> Value:
        replaced: dict[Value, Value] = {}
        for old in nodes:
            if old.op == "parameter":
                continue
            node = core.with_inputs(old, [replaced.get(value, value) for value in old.inputs])
            if core.node_functions(node):
                node = self.__with_inner_functions(node, done)
            self.original = old
            node = core.replace_node(old, self.__offer, node)
            if node is not old:
                replaced[old] = node
        return replaced.get(root, root)

    def __with_inner_functions(self, node: Value, done: dict[Function, Function]) -> Value:
        changed = {
            key: new
            for key, old in node.attrs.items()
            if isinstance(old, Function)
            and self.enters(old)
            and (new := self.__function(old, done)) is not old
        }
        return node.with_attrs(**changed) if changed else node

    def __offer(self, node: Value) -> Value:
        result = (self._method_for(node) or self.visit)(node)
        if result is None:
            return node
        try:
            return as_result(result, None if isinstance(result, Value) else node.type)
        except InvalidInput as error:
            raise InvalidInput(f"{type(self).__name__} replaced {node} wrongly: {error}") from None
