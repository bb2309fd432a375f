"""The settings under which passes run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from .._core import ir as core
from .._handle import as_dict, as_list, as_names, expect
from ._instruments import Instrument

Setting = bool | int | float | str

_entered: ContextVar[tuple[PassContext, ...]] = ContextVar("onefold_pass_contexts", default=())


class PassContext:
    """Settings for the passes, and for `onefold.compile`, that this thread calls within a `with` block.

    An inner context takes the place of the outer one. Names and keys are checked when a pass runs.

    Args:
        level: From 0 to 3. A sequence skips the passes above it.
        config: Options of passes, such as {"FuseOps.max_depth": 10}.
        required: Names of passes that a sequence runs whatever their level.
        disabled: Names of passes that a sequence skips.
        instruments: They watch each pass that runs.
        target: The CPU to optimise for, as `onefold.compile` names it.
    """

    __module__ = "onefold.passes"

    def __init__(
        self,
        level: int = 3,
        *,
        config: Mapping[str, Setting] | None = None,
        required: Iterable[str] = (),
        disabled: Iterable[str] = (),
        instruments: Iterable[Instrument] = (),
        target: str = "host",
    ) -> None:
        self.level = level
        self.config: Mapping[str, Setting] = MappingProxyType(as_dict(config, "config"))
        self.required = as_names(required, "required")
        self.disabled = as_names(disabled, "disabled")
        self.instruments = tuple(
            [expect(x, Instrument, "an instrument") for x in as_list(instruments, "instruments")]
        )
        self.target = target
        core.check_context(self._for_core())

    @staticmethod
    def current() -> PassContext:
        """The innermost context, or the default one. Within a pass, its config has that pass's keys."""
        entered = _entered.get()
        return entered[-1] if entered else PassContext()

    def __enter__(self) -> PassContext:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return (
            f"PassContext({self.level}, config={dict(self.config)}, required={list(self.required)}, "
            f"disabled={list(self.disabled)}, instruments={list(self.instruments)}, target={self.target!r})"
        )

    def _for_core(self) -> tuple[Any, ...]:
        hooks = [(instrument.before, instrument.after) for instrument in self.instruments]
        return self.level, self.target, self.config, self.disabled, self.required, hooks


def running_context(state: tuple[Any, ...]) -> PassContext:
    """The context that the compiler gave to a pass, with the instruments that are watching."""
    level, target, config, disabled, required = state
    instruments = PassContext.current().instruments
    return PassContext(
        level, config=config, required=required, disabled=disabled, instruments=instruments, target=target
    )
