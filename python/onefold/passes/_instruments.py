"""Instruments, which watch the passes that run."""

from typing import TextIO

from .._errors import InvalidModel
from ..ir import Module, verify


class Instrument:
    """Override either hook, and give an instance to `PassContext`. A sequence is not itself reported."""

    __module__ = "onefold.passes"

    def before(self, name: str, module: Module) -> None:
        """Is given the name of the pass that is about to run, and its argument."""

    def after(self, name: str, module: Module, seconds: float) -> None:
        """Is given the name of the pass that ran, its result, and how long it took."""


class TimeEach(Instrument):
    """Collects (name, seconds) for each pass in `times`. `str` gives them as a table."""

    __module__ = "onefold.passes"

    def __init__(self) -> None:
        self.times: list[tuple[str, float]] = []

    def after(self, name: str, module: Module, seconds: float) -> None:
        self.times.append((name, seconds))

    def __str__(self) -> str:
        return "\n".join(f"{seconds * 1e3:10.3f} ms  {name}" for name, seconds in self.times)


class PrintEach(Instrument):
    """Prints the module after each pass; by default, to the standard output."""

    __module__ = "onefold.passes"

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file

    def after(self, name: str, module: Module, seconds: float) -> None:
        print(f"# after {name}\n{module}", file=self._file)


class VerifyEach(Instrument):
    """Raises InvalidModel, which names the pass, as soon as one leaves a module ill-formed."""

    __module__ = "onefold.passes"

    def after(self, name: str, module: Module, seconds: float) -> None:
        try:
            verify(module)
        except InvalidModel as error:
            raise InvalidModel(f"after {name}: {error}") from None
