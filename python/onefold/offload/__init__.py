"""Back ends: libraries and devices that take the parts of a graph that they run well.

model = onefold.compile("model.onnx", offload=["dnnl"])
"""

from ._backend import Backend, available, inline_composites, missing, regions, register, table, unregister
from ._clml import clml_runtime_present, clml_sdk_version
from ._tensorrt import partition_for_tensorrt

__all__ = [
    "Backend",
    "available",
    "clml_runtime_present",
    "clml_sdk_version",
    "inline_composites",
    "missing",
    "partition_for_tensorrt",
    "regions",
    "register",
    "table",
    "unregister",
]
