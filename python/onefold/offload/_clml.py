"""The two queries of the back end "clml"."""

from .._core import ir as core
from .._errors import InvalidInput, brief
from ..passes import PassContext
from ._backend import missing


def clml_sdk_version() -> int:
    """The major version of the CLML SDK: the context's `clml.sdk_version`, else the device's, else 2."""
    stated = PassContext.current().config.get("clml.sdk_version", 0)
    if not str(stated).isdecimal():
        raise InvalidInput(f"clml.sdk_version must be a whole number, not {brief(stated)}")
    return int(stated) or core.clml_sdk_version()


def clml_runtime_present() -> bool:
    """Whether the regions of "clml" can run here. Any OpenCL device will do."""
    return missing("clml") is None
