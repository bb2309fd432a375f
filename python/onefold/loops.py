"""Loop functions, and scheduling them by hand.

schedule = loops.Schedule(loops.functions(module)["fused_matmul_relu"])
i, j, k = schedule.stage("matmul").loops
schedule.parallel(i)
module = loops.replace(module, schedule.function)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ._core import ir as core
from ._errors import InvalidInput
from ._handle import Handle, as_int, as_list, expect
from .ir import Function, Module, Size, Value
from .ir._build import arguments_for
from .ir._function import as_module
from .ir._value import Result

__all__ = ["Loop", "Schedule", "Stage", "call", "function", "functions", "replace"]


def function(definition: Function, name: str) -> Function:
    """A loop function that computes what `definition` does, with a stage for each operator.

    The symbols that stand alone as no parameter's size become its size arguments, sorted by name.
    """
    return core.loop_function(definition, name)


def call(callee: Function, *arguments: Result, sizes: Sequence[int | Size] = ()) -> Value:
    """A node that calls a loop function. Its symbols take their values from the arguments and `sizes`."""
    types = expect(callee, Function, "the callee").type.fields[:-1]
    attrs = {"callee": callee, "sizes": as_list(sizes, "sizes")}
    return core.build("call_loops", arguments_for(types, arguments), attrs)


def functions(module: Module) -> dict[str, Function]:
    """The loop functions that a module calls, by name."""
    return core.loop_functions(as_module(module))


def replace(module: Module, function: Function) -> Module:
    """The module with this loop function in the place of the one that has its name."""
    return core.replace_loop_function(as_module(module), function)


@dataclass(frozen=True)
class Loop:
    """One loop of a stage. It is gone once it has been split."""

    stage: str
    name: str
    extent: int | Size
    is_reduction: bool


@dataclass(frozen=True)
class Stage:
    """The loops that compute one tensor."""

    name: str
    _state: _State = field(repr=False)

    @property
    def loops(self) -> tuple[Loop, ...]:
        """As they are now, the first outermost."""
        return tuple([Loop(self.name, *loop) for loop in core.schedule_loops(self._state, self.name)])


class _State(Handle):
    __slots__ = ()


class Schedule:
    """Takes steps on a loop function, after those that it has already. `str` shows its loops.

    No step changes a bit of the result. One that could raises InvalidInput, and has no effect.
    """

    def __init__(self, function: Function) -> None:
        self._state = core.open_schedule(function)

    @property
    def function(self) -> Function:
        """The function with the steps so far. With none, the compiler chooses its loops."""
        return core.schedule_function(self._state)

    @property
    def steps(self) -> tuple[str, ...]:
        return core.schedule_steps(self._state)

    @property
    def stages(self) -> tuple[Stage, ...]:
        """Those that are not inlined, in the order in which they run."""
        return tuple([Stage(name, self._state) for name in core.schedule_stages(self._state)])

    def stage(self, name: str) -> Stage:
        core.schedule_loops(self._state, name)  # Raises if there is none.
        return Stage(name, self._state)

    def compute_inline(self, stage: Stage | str) -> None:
        """Its elements are computed where they are read, not stored. Not for a reduction or a result."""
        core.apply_step(self._state, "compute_inline", stage.name if isinstance(stage, Stage) else stage, [])

    def split(self, loop: Loop, factor: int) -> tuple[Loop, Loop]:
        """Gives an outer loop, and an inner one of `factor` iterations, which need not divide the extent."""
        self._step("split", [loop], str(as_int(factor, "the factor")))
        made = {new.name: new for new in self.stage(loop.stage).loops}
        return made[f"{loop.name}_outer"], made[f"{loop.name}_inner"]

    def reorder(self, *loops: Loop) -> None:
        """These loops of one stage take one another's places. A float reduction's must keep their order."""
        self._step("reorder", loops)

    def vectorize(self, loop: Loop) -> None:
        """Its iterations run in the lanes of vectors. For one loop of a stage, and not a reduction's."""
        self._step("vectorize", [loop])

    def unroll(self, loop: Loop) -> None:
        """Its body is written out for each iteration. The extent must be constant."""
        self._step("unroll", [loop])

    def parallel(self, loop: Loop) -> None:
        """The threads divide its iterations among them. Not for a reduction's loop."""
        self._step("parallel", [loop])

    def __str__(self) -> str:
        return core.schedule_text(self._state)

    def __copy__(self) -> Schedule:
        return Schedule(self.function)

    def __deepcopy__(self, memo: object) -> Schedule:
        return self.__copy__()

    def _step(self, action: str, loops: Sequence[Loop], *more: str) -> None:
        stages = sorted({expect(loop, Loop, f"a loop to {action}").stage for loop in loops})
        if len(stages) != 1:
            raise InvalidInput(f"{action} takes loops of one stage, not of {stages}")
        core.apply_step(self._state, action, stages[0], [*(loop.name for loop in loops), *more])
