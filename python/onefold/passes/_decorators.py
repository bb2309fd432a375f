"""Passes that are written in Python."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, overload

from .._core import ir as core
from .._errors import InvalidInput, InvalidModel, brief
from .._handle import as_dict, expect_callable
from ..ir import Function, Module
from ..ir._function import as_module, map_functions
from ._context import Setting, running_context
from ._pass import Pass, users_passes

# A function, or a class whose instances are such functions: a Mutator, say.
FunctionRewrite = Callable[[Function], Function] | type[Callable[[Function], Function]]
ModuleRewrite = Callable[[Module], Module] | type[Callable[[Module], Module]]
Config = Mapping[str, Setting] | None


@overload
def module_pass(
    rewrite: ModuleRewrite, /, *, name: str | None = None, level: int = 0, config: Config = None
) -> Pass: ...
@overload
def module_pass(
    *, name: str | None = None, level: int = 0, config: Config = None
) -> Callable[[ModuleRewrite], Pass]: ...
def module_pass(
    rewrite: Any = None, /, *, name: str | None = None, level: int = 0, config: Config = None
) -> Any:
    """A decorator that makes a pass of a function from a module to a module.

    It also takes a class whose instances can be called so, and makes one for each run.

    Args:
        name: By default, the function's.
        level: A sequence runs it from this level on.
        config: Its options and their defaults. Each is read as `PassContext.current().config["NAME.option"]`.
    """
    return _decorate(rewrite, name, level, config, _on_module)


@overload
def function_pass(
    rewrite: FunctionRewrite, /, *, name: str | None = None, level: int = 0, config: Config = None
) -> Pass: ...
@overload
def function_pass(
    *, name: str | None = None, level: int = 0, config: Config = None
) -> Callable[[FunctionRewrite], Pass]: ...
def function_pass(
    rewrite: Any = None, /, *, name: str | None = None, level: int = 0, config: Config = None
) -> Any:
    """As `module_pass`, for a function or a `Mutator` that is applied to each of the module's functions."""
    return _decorate(rewrite, name, level, config, _on_each_function)


def _decorate(
    rewrite: Any, name: str | None, level: int, config: Config, apply: Callable[[str, Any, Module], Module]
) -> Any:
    if rewrite is None:
        return lambda given: _decorate(expect_callable(given, "a pass"), name, level, config, apply)
    expect_callable(rewrite, "a pass")
    title = getattr(rewrite, "__name__", type(rewrite).__name__) if name is None else name

    def run(module: Module, context: tuple[Any, ...]) -> Module:
        module._is_verified = True
        with running_context(context):
            result = apply(title, rewrite, module)
        try:
            return as_module(result)
        except InvalidModel as error:
            raise InvalidModel(f"after the pass {title}: {error}") from None

    summary = inspect.cleandoc(rewrite.__doc__ or "").partition("\n")[0]
    made = core.make_pass(title, level, summary, as_dict(config, "config"), run)
    made._needs = run
    users_passes.add(made)
    return made


def _call(name: str, rewrite: Any, argument: Module | Function) -> Any:
    result = (rewrite() if isinstance(rewrite, type) else rewrite)(argument)
    if not isinstance(result, type(argument)):
        raise InvalidInput(f"the pass {name} must give a {type(argument).__name__}, and gave {brief(result)}")
    return result


def _on_module(name: str, rewrite: Any, module: Module) -> Module:
    result: Module = _call(name, rewrite, module)
    return result


def _on_each_function(name: str, rewrite: Any, module: Module) -> Module:
    return map_functions(module, lambda function: _call(name, rewrite, function))
