"""A stand-in for onnxruntime.InferenceSession."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ._compile import compile
from ._errors import InvalidInput, InvalidModel
from ._handle import as_dict, as_list
from ._model import Model, Port
from ._onnx_header import DeclaredShape, ModelMetadata, read_header
from ._session_options import SessionOptions
from ._sources import ModelSource, source_of

_PROVIDER = "CPUExecutionProvider"
_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
    "float8_e8m0fnu": "float8e8m0",
}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A size is a number, a name, or None if it is neither known nor named."""

    name: str
    type: str
    shape: DeclaredShape


def get_available_providers() -> list[str]:
    return [_PROVIDER]


class InferenceSession:
    """Compiles an ONNX model, and is then used as ONNX Runtime's session is.

    `sess_options` is our SessionOptions or ONNX Runtime's. Other keywords go to `onefold.compile`.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        for provider in as_list(providers or (), "providers"):
            name = provider[0] if isinstance(provider, tuple) else provider
            if name != _PROVIDER:
                warnings.warn(f"the provider {name!r} is not available, so the CPU is used", stacklevel=2)
        self._source = source_of(path_or_bytes)
        self._session_options = SessionOptions() if sess_options is None else sess_options
        try:
            self._header = read_header(self._source)
        except (OSError, ValueError, LookupError) as error:
            compile(self._source)  # It says best what is wrong with the file.
            raise InvalidModel(
                "a session takes an ONNX model; use onefold.compile for other files"
            ) from error
        self._options = _compile_options(self._session_options, self._size_names()) | options
        self._model = compile(self._source, **self._options)
        self._overriding: dict[tuple[str, ...], Model] = {}

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[NDArray[Any]]:
        """The named outputs, in that order; all of them for None or an empty list."""
        feed = as_dict(input_feed, "input_feed")
        known = [port.name for port in self._model.outputs]
        names = as_list(output_names or known, "output_names")
        for name in set(names).difference(known):
            raise InvalidInput(f"the model has no output {name!r}; it has {', '.join(map(repr, known))}")
        results = self._model_for(tuple(name for name in self._header.overridable if name in feed)).run(feed)
        return [results[name] for name in names]

    def get_inputs(self) -> list[NodeArg]:
        return [self._describe(port, self._header.inputs) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [self._describe(port, self._header.outputs) for port in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._header.metadata

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def get_session_options(self) -> SessionOptions:
        return self._session_options

    def _model_for(self, overridden: tuple[str, ...]) -> Model:
        """Initializers are compiled in, so feeding some of them takes a model of its own."""
        if not overridden:
            return self._model
        if overridden not in self._overriding:
            names = dict.fromkeys([*self._options.get("override_initializers", ()), *overridden])
            options: dict[str, Any] = self._options | {"override_initializers": names}
            self._overriding[overridden] = compile(self._source, **options)
        return self._overriding[overridden]

    def _size_names(self) -> set[str]:
        shapes = self._header.inputs.values()
        return {size for shape in shapes for size in shape if isinstance(size, str)}

    def _describe(self, port: Port, declarations: Mapping[str, DeclaredShape]) -> NodeArg:
        declared = declarations.get(port.name, [])
        if len(declared) != len(port.shape):
            declared = [None] * len(port.shape)
        names = self._size_names()
        shape = [
            size if isinstance(size, int) else stated or (size if size in names else None)
            for size, stated in zip(port.shape, declared, strict=True)
        ]
        kind = f"tensor({_TYPE_NAMES.get(port.dtype.name, port.dtype.name.replace('_', ''))})"
        kind = f"seq({kind})" if port.is_sequence else kind
        kind = f"optional({kind})" if port.is_optional else kind
        return NodeArg(port.name, kind, [] if port.is_sequence else shape)


def _compile_options(options: SessionOptions, size_names: set[str]) -> dict[str, Any]:
    if not hasattr(options, "graph_optimization_level"):
        raise InvalidInput(f"sess_options must be a SessionOptions, and is a {type(options).__name__}")
    # ONNX Runtime's own class does not give its overrides back. It ignores a name that the model lacks.
    dims = options._dims if isinstance(options, SessionOptions) else {}
    return {
        "threads": options.intra_op_num_threads or None,
        "opt_level": min(int(options.graph_optimization_level), 3),
        "dims": {name: size for name, size in dims.items() if name in size_names},
    }
