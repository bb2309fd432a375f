"""ONNX decoders with past and present tensors, as Optimum and onnxruntime-genai publish them."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from .. import ir, ops, passes
from .._core import ir as core
from .._errors import InvalidModel, Unsupported
from .._onnx_header import read_header
from ..ir import Module, Value
from ..ir._types import Dim
from ._checkpoint import FRESH, PAST, Checkpoint, Settings, read_settings
from ._decoder import token_inputs

_USUAL_NAMES = ("model.onnx", "decoder_model_merged.onnx", "decoder_with_past_model.onnx")
_PAST_PREFIX = re.compile(r"past(_key_values)?")
_ROW_BY_ROW = ("cast", "add", "multiply", "divide", "tanh")


def find_model(folder: Path) -> Path | None:
    stated = read_settings(folder / "genai_config.json").section("model").section("decoder").get("filename")
    names = (Path(stated).name,) if isinstance(stated, str) else _USUAL_NAMES
    for place in (folder, folder / "onnx"):
        everything = list(place.glob("*.onnx"))
        found = [place / name for name in names if place / name in everything]
        if found or len(everything) == 1:
            return (found or everything)[0]
    return None


def open_onnx(path: Path, folder: Path) -> Checkpoint:
    """`folder` has the model's settings."""
    try:
        header = read_header(str(path))
    except (OSError, ValueError, LookupError) as error:
        raise InvalidModel(f"cannot read '{path}' as an ONNX model: {error}") from None
    state = {name: _PAST_PREFIX.sub("present", name, 1) for name in header.inputs if _PAST_PREFIX.match(name)}
    if (
        not state
        or "input_ids" not in header.inputs
        or not {"logits", *state.values()} <= set(header.outputs)
    ):
        raise Unsupported(
            f"'{path}' is no decoder with a cache: it must take input_ids and past_key_values.*, "
            "and give logits and present.*"
        )
    config = read_settings(folder / "config.json")
    genai = read_settings(folder / "genai_config.json").section("model")
    context_length = genai.get(
        "context_length", config.get("max_position_embeddings", config.get("n_positions"))
    )
    context_length = Settings({"the context length": context_length}, folder).count("the context length")
    # onnxruntime-genai leaves the size of a head open in the file.
    open_sizes = {size for name in state for size in header.inputs[name][-1:] if isinstance(size, str)}
    dims = {size: genai.section("decoder").count("head_size", config.get("head_dim")) for size in open_sizes}
    files = {file for place in (path.parent, folder) for file in place.iterdir() if file.is_file()}
    return Checkpoint([path, *sorted(files)], lambda _: _build(path, state, dims), state, context_length)


def _build(path: Path, state: dict[str, str], dims: dict[str, int]) -> Module:
    """One sample with no padding: the mask and the positions follow from the sizes."""
    past, fresh = ir.size(PAST), ir.size(FRESH)
    inline = passes.get("Normalize")
    source = inline(_WithCache()(ir.from_onnx(path, dims=dims, outputs=["logits", *state.values()])))
    source = _with_our_sizes(path, source, state)
    tokens, wanted = token_inputs()
    known = {
        "input_ids": tokens[None],
        "attention_mask": ops.full([1, past + fresh], 1),
        "position_ids": ops.iota([1, fresh], lambda _, token: past + token),
        "use_cache_branch": ir.constant([True]),
    }
    known |= {
        name: ir.parameter(name, param.type) for name, param in _params(source).items() if name in state
    }
    if unknown := [name for name in _params(source) if name not in known]:
        raise Unsupported(f"'{path}' has the input '{unknown[0]}', which a decoder of text should not need")
    results = source.main(*(ops.cast(known[name], param.dtype) for name, param in _params(source).items()))
    module = Module(ir.Function([tokens, wanted, *map(known.__getitem__, state)], tuple(results)))
    main = _Appending()(passes.get("SimplifyExpr")(inline(module)).main)
    logits = _rows(main.result.inputs[0], main.params[1]) if main.result.op == "tuple" else None
    if logits is None:
        raise Unsupported(f"'{path}': the sizes of its logits and its cache must follow from its inputs'")
    logits, presents = ops.cast(logits[0], np.float32), main.result.inputs[1:]
    return Module(main.with_result((logits, *presents)), ["logits", *state.values()])


def _params(module: Module) -> dict[str, Value]:
    return {param.attrs["name"]: param for param in module.main.params}


def _with_our_sizes(path: Path, module: Module, state: dict[str, str]) -> Module:
    past, fresh = ir.size(PAST), ir.size(FRESH)
    shapes: dict[str, Any] = {"input_ids": (1, fresh), "position_ids": (1, fresh)}
    shapes |= {"attention_mask": (1, past + fresh)} | dict.fromkeys(state, (1, None, past, None))
    sizes: dict[str, Dim] = {}

    def becomes(size: Dim, ours: Dim | None) -> bool:
        if isinstance(size, int):
            return ours in (None, size)
        return ours is not None and sizes.setdefault(str(size), ours) == ours

    for name, param in _params(module).items():
        shape = shapes.get(name, param.shape)
        if len(shape) != param.ndim or not all(map(becomes, param.shape, shape)):
            wanted = ", ".join("a number" if size is None else str(size) for size in shape)
            raise InvalidModel(
                f"'{path}': the input '{name}' is {param.type}, and must be able to be [{wanted}]"
            )
    return core.replace_sizes(module, sizes)


class _WithCache(ir.Mutator):
    """Of a merged decoder's two branches, the one with a cache also serves an empty cache."""

    def visit_if(self, node: Value) -> Value | None:
        condition, *captured = node.inputs
        while condition.op in ("reshape", "cast"):
            condition = condition.inputs[0]
        if condition.op != "parameter" or condition.attrs["name"] != "use_cache_branch":
            return None
        branch: ir.Function = node.attrs["then"]
        return branch(*captured)


class _Appending(ir.Mutator):
    """GroupQueryAttention puts new keys where each sample's own end. Unpadded, that is the very end."""

    def visit_gather(self, node: Value) -> Value | None:
        parts = node.inputs[0].inputs
        if node.inputs[0].op != "concat" or len(parts) != 3 or parts[0].op != "parameter" or node.ndim != 4:
            return None
        joined = ops.concat(parts[:2], axis=2)
        return joined if joined.type == node.type else None


def _rows(x: Value, wanted: Value) -> Value | None:
    """These rows of [1, tokens, columns], chosen before the product with the vocabulary where it can be.

    A model that keeps only the last token's row there is given the wanted ones instead.
    """
    if x.ndim != 3:
        return None
    varying = [i for i, y in enumerate(x.inputs) if y.shape[:-1] == x.shape[:-1] and y.op != "constant"]
    is_product = x.op == "matmul" and varying == [0] and not x.attrs["transpose_a"]
    if (is_product or x.op in _ROW_BY_ROW) and len(varying) == 1:
        rows = _rows(x.inputs[varying[0]], wanted)
        return (
            None
            if rows is None
            else x.with_inputs(*(rows if i in varying else y for i, y in enumerate(x.inputs)))
        )
    whole = (1, ir.size(FRESH), x.shape[2])
    while x.shape != whole and x.op in ("reshape", "strided_slice", "take"):
        x = x.inputs[0]
    return ops.take(x, wanted, axis=1) if x.shape == whole else None
