"""The runtime of the back end "tensorrt", through NVIDIA's packages tensorrt (10 or later) and cuda-bindings.

It follows NVIDIA's API reference, and has never run on a device.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .. import passes
from .._core import ir as core
from .._errors import Unsupported
from ..ir import Function, Module
from ._backend import Array, Runner, runtime_hooks, table

# Each holds the weights in the GPU's memory.
MOST_ENGINES = 4

Shapes = tuple[tuple[int, ...], ...]


def partition_for_tensorrt(module: Module | Function, params: Mapping[str, Any] | None = None) -> Module:
    """Makes constants of the inputs in `params`, and regions of what TensorRT takes. It needs no GPU.

    `ir.save(region, "region.onnx")` writes one of `offload.regions`, and `onefold.compile` takes the module.
    """
    bound = passes.BindParams(params or {})(module)
    matched = passes.FuseOpsByPattern(table("tensorrt"), bind_constants=True)(bound)
    return passes.get("MergeCompositeFunctions").with_config(backend="tensorrt")(matched)


class Nvidia:
    """The two packages, and what TensorRT wants only one of."""

    def __init__(self) -> None:
        try:
            self.cuda = import_module("cuda.bindings.runtime")
            self.trt = import_module("tensorrt")
        except (ImportError, OSError) as error:
            raise Unsupported(f"{error}; pip install 'onefold[tensorrt]' brings NVIDIA's packages") from None
        if int(self.trt.__version__.partition(".")[0]) < 10:
            raise Unsupported(f"TensorRT is version {self.trt.__version__}, and 10 or later is needed")
        if self.call("cudaGetDeviceCount") == 0:
            raise Unsupported("there is no NVIDIA GPU")
        self.logger = self.trt.Logger(self.trt.Logger.WARNING)
        self.runtime = self.trt.Runtime(self.logger)

    def call(self, function: str, *arguments: object) -> Any:
        """Each of CUDA's functions gives a tuple: its status, and then its result if it has one."""
        try:
            status, *results = getattr(self.cuda, function)(*arguments)
        except RuntimeError as error:  # There is no driver to load.
            raise Unsupported(f"{function} failed: {error}") from None
        if status != self.cuda.cudaError_t.cudaSuccess:
            raise Unsupported(f"{function} failed with {status.name}")
        return results[0] if results else None


nvidia = functools.cache(Nvidia)


def position_of(port: str) -> int:
    """The code generator names them input_0, output_0 and so on."""
    return int(port.rpartition("_")[2])


def build(model: bytes, shapes: Shapes) -> bytes:
    """An engine for exactly these shapes."""
    trt, logger = nvidia().trt, nvidia().logger
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model):
        errors = "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise Unsupported(f"TensorRT cannot read a region: {errors}")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # Precision is never lowered unasked.
    inputs = [network.get_input(i) for i in range(network.num_inputs)]
    if symbolic := [port.name for port in inputs if -1 in tuple(port.shape)]:
        profile = builder.create_optimization_profile()
        for name in symbolic:
            shape = shapes[position_of(name)]
            profile.set_shape(name, shape, shape, shape)
        config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise Unsupported("TensorRT could not build an engine; its log says why")
    return bytes(plan)


def cache_path(model: bytes, shapes: Shapes) -> Path:
    """An engine suits one version of TensorRT on one kind of GPU."""
    gpu = nvidia().call("cudaGetDeviceProperties", nvidia().call("cudaGetDevice"))
    key = hashlib.sha256(model)
    key.update(repr((shapes, nvidia().trt.__version__, gpu.name, gpu.major, gpu.minor)).encode())
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return Path(os.environ.get("ONEFOLD_CACHE_DIR") or home / "onefold") / "tensorrt" / key.hexdigest()


def engine_for(model: bytes, shapes: Shapes) -> Any:
    """The cache is only a help: a damaged entry is built again, and a folder may be read-only."""
    path = cache_path(model, shapes)
    with contextlib.suppress(OSError):
        if (engine := nvidia().runtime.deserialize_cuda_engine(path.read_bytes())) is not None:
            return engine
    plan = build(model, shapes)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            staged = Path(scratch) / path.name
            staged.write_bytes(plan)
            staged.replace(path)
    if (engine := nvidia().runtime.deserialize_cuda_engine(plan)) is None:
        raise Unsupported("TensorRT could not load the engine that it built; its log says why")
    return engine


class Engine:
    """A region at one set of shapes, with its memory on the device."""

    def __init__(self, model: bytes, inputs: tuple[Array, ...]) -> None:
        trt = nvidia().trt
        self._engine = engine_for(model, tuple([array.shape for array in inputs]))
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise Unsupported("TensorRT could not make a context; the GPU may be out of memory")
        self._stream = nvidia().call("cudaStreamCreate")
        weakref.finalize(self, nvidia().cuda.cudaStreamDestroy, self._stream)

        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        input_names = [name for name in names if self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]
        self._inputs: dict[int, int] = {}
        for name in input_names:
            array = inputs[position_of(name)]
            if not self._context.set_input_shape(name, array.shape):
                raise Unsupported(f"TensorRT refuses the shape {array.shape} for {name}")
            self._inputs[position_of(name)] = self._bind(name, array.nbytes)
        self._outputs: list[tuple[int, Array]] = []
        for name in sorted(set(names) - set(input_names), key=position_of):
            dtype = trt.nptype(self._engine.get_tensor_dtype(name))
            array = np.empty(tuple(self._context.get_tensor_shape(name)), dtype)
            self._outputs.append((self._bind(name, array.nbytes), array))

    def _bind(self, name: str, size: int) -> int:
        address = int(nvidia().call("cudaMalloc", max(size, 1)))  # Even an empty tensor needs an address.
        weakref.finalize(self, nvidia().cuda.cudaFree, address)
        if not self._context.set_tensor_address(name, address):
            raise Unsupported(f"TensorRT refuses the memory for {name}")
        return address

    def run(self, inputs: tuple[Array, ...]) -> list[Array]:
        """The results hold until the next run."""
        call, kinds, stream = nvidia().call, nvidia().cuda.cudaMemcpyKind, self._stream
        for position, address in self._inputs.items():
            if (array := inputs[position]).nbytes:
                call(
                    "cudaMemcpyAsync",
                    address,
                    array.ctypes.data,
                    array.nbytes,
                    kinds.cudaMemcpyHostToDevice,
                    stream,
                )
        if not self._context.execute_async_v3(int(stream)):
            raise Unsupported("TensorRT could not run an engine; its log says why")
        for address, array in self._outputs:
            if array.nbytes:
                call(
                    "cudaMemcpyAsync",
                    array.ctypes.data,
                    address,
                    array.nbytes,
                    kinds.cudaMemcpyDeviceToHost,
                    stream,
                )
        call("cudaStreamSynchronize", stream)
        return [array for _, array in self._outputs]


def load(model: bytes, _constants: tuple[Array, ...]) -> Runner:
    engines: OrderedDict[Shapes, Engine] = OrderedDict()

    def run(*inputs: Array) -> list[Array]:
        shapes = tuple([array.shape for array in inputs])
        if shapes not in engines:
            if len(engines) == MOST_ENGINES:
                engines.popitem(last=False)
            engines[shapes] = Engine(model, inputs)
        engines.move_to_end(shapes)
        return engines[shapes].run(inputs)

    return run


def missing() -> str | None:
    try:
        nvidia()
    except Unsupported as error:
        return str(error)
    return None


_hooks = runtime_hooks(load, missing)
core.supply_runtime("tensorrt", *_hooks)
