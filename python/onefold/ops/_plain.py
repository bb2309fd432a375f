"""The operators that need no sugar, straight from the registry. scripts/ops_stub.py writes their stub."""

from . import _nn, _tensor
from ._registry import function_for, is_users, names, python_name

# A parameter needs a type: see ir.parameter.
_LEFT_OUT = {*_nn.__all__, *_tensor.__all__, "parameter"}

OPERATORS = [op for op in names() if op not in _LEFT_OUT and not is_users(op)]
__all__ = [python_name(op) for op in OPERATORS]

globals().update({python_name(op): function_for(op) for op in OPERATORS})
