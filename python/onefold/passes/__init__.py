"""Passes: ours by name, your own in Python, and the settings under which they run.

module = passes.get("FoldConstant")(module)
model = onefold.compile(module, pipeline=[my_pass, *passes.default_pipeline()])
"""

from ._context import PassContext
from ._decorators import function_pass, module_pass
from ._instruments import Instrument, PrintEach, TimeEach, VerifyEach
from ._pass import Pass, Sequential, default_pipeline, get, names
from ._standard import AnnotateTarget, BindParams, ConvertLayout, FuseOpsByPattern

__all__ = [
    "AnnotateTarget",
    "BindParams",
    "ConvertLayout",
    "FuseOpsByPattern",
    "Instrument",
    "Pass",
    "PassContext",
    "PrintEach",
    "Sequential",
    "TimeEach",
    "VerifyEach",
    "default_pipeline",
    "function_pass",
    "get",
    "module_pass",
    "names",
]
