"""The built-in passes that take arguments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._core import ir as core
from .._handle import as_dict, as_list, as_names
from ..pattern import Entry
from ._pass import Pass


class AnnotateTarget(Pass):
    """Marks the nodes of these operators as a back end's, for the pass PartitionGraph to make regions of.

    With no list, it marks the nodes that the back end takes by themselves.
    """

    __module__ = "onefold.passes"
    __slots__ = ()

    def __init__(self, backend: str, operators: str | Iterable[str] = ()) -> None:
        self._become(core.annotate_target(backend, as_names(operators, "operators")))


class BindParams(Pass):
    """Turns the inputs of "main" that have these names into constants."""

    __module__ = "onefold.passes"
    __slots__ = ()

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._become(core.bind_params(as_dict(values, "values")))


class ConvertLayout(Pass):
    """Gives operators the layouts that are named for them, and leaves transposes only at the edges.

    Args:
        layouts: By operator, the layout of its data and perhaps that of its weights: {"conv2d": "NHWC"}, or
            {"conv2d": ["NHWC", "OIHW"]}. Pools that are not named follow their data.
    """

    __module__ = "onefold.passes"
    __slots__ = ()

    def __init__(self, layouts: Mapping[str, str | Sequence[str]]) -> None:
        named = {op: as_names(given, "a layout") for op, given in as_dict(layouts, "layouts").items()}
        self._become(core.convert_layout(named))


class FuseOpsByPattern(Pass):
    """Makes each match a call of a function whose attribute "composite" is the entry's name.

    Args:
        table: Earlier entries win. By default, all that are registered when the pass runs.
        bind_constants: Constants stay inside the composite, and are not its parameters.
        annotate_codegen: Each match is also a region of the back end that the entry's name begins with.
    """

    __module__ = "onefold.passes"
    __slots__ = ()

    def __init__(
        self,
        table: Iterable[Entry] | None = None,
        *,
        bind_constants: bool = True,
        annotate_codegen: bool = False,
    ) -> None:
        entries = None if table is None else as_list(table, "the table")
        self._become(core.fuse_ops_by_pattern(entries, bind_constants, annotate_codegen), entries)
