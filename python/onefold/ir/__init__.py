"""Graphs: build them, read them, rewrite them. The operators are in `onefold.ops`.

x = ir.parameter("x", ["batch", 4])
module = ir.Module(ir.Function([x], ops.relu(x + 1)))
"""

# isort: off
from ._value import Operand, Value, constant, make_tuple, parameter  # First: the others build on it.

# isort: on
from ._analysis import (
    evaluate,
    free_variables,
    is_well_formed,
    structural_equal,
    structural_hash,
    uses,
    verify,
)
from ._control import after, closure, declare, if_else, ref, ref_read, ref_write, while_loop
from ._files import from_onnx, load, parse, save
from ._function import Function, Module, function
from ._types import (
    Size,
    Type,
    function_type,
    max_size,
    min_size,
    reference_type,
    size,
    tensor_type,
    tuple_type,
)
from ._visit import Mutator, Visitor

__all__ = [
    "Function",
    "Module",
    "Mutator",
    "Operand",
    "Size",
    "Type",
    "Value",
    "Visitor",
    "after",
    "closure",
    "constant",
    "declare",
    "evaluate",
    "free_variables",
    "from_onnx",
    "function",
    "function_type",
    "if_else",
    "is_well_formed",
    "load",
    "make_tuple",
    "max_size",
    "min_size",
    "parameter",
    "parse",
    "ref",
    "ref_read",
    "ref_write",
    "reference_type",
    "save",
    "size",
    "structural_equal",
    "structural_hash",
    "tensor_type",
    "tuple_type",
    "uses",
    "verify",
    "while_loop",
]
