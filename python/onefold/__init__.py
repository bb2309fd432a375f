"""Onefold compiles ONNX models to native code for the CPU.

model = onefold.compile("model.onnx")
outputs = model.run({"input": x})
"""

from . import _core, ir, loops, ops, passes, pattern
from ._compile import compile, load
from ._errors import Error, InternalError, InvalidInput, InvalidModel, Unsupported
from ._model import Model, Port

__version__: str = _core.version

__all__ = [
    "Error",
    "InternalError",
    "InvalidInput",
    "InvalidModel",
    "Model",
    "Port",
    "Unsupported",
    "__version__",
    "compile",
    "ir",
    "load",
    "loops",
    "ops",
    "passes",
    "pattern",
]
