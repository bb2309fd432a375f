"""Exports an encoder-decoder model's decoder in the three forms, and with the names, that Optimum gives."""

from pathlib import Path
from typing import Any

import model_inputs
from model_inputs import Decoder, DecoderForm

PAST, PRESENT = "past_key_values", "present"


def _symbolic_axes(name: str) -> dict[int, str]:
    if name.startswith(PAST):
        return {0: "batch", 2: "encoder_sequence_cached" if ".encoder." in name else "past_sequence"}
    return {0: "batch", 1: "sequence" if name == "input_ids" else "encoder_sequence"}


def export(repository: str, sizes: Decoder, form: DecoderForm, path: Path) -> None:
    """The first form takes the encoder's result and fills both caches. The cached form extends one."""
    import torch
    import transformers

    network = transformers.AutoConfig.from_pretrained(repository).architectures[0]
    network = getattr(transformers, network).from_pretrained(repository)
    is_cached = form == "cached"
    example = model_inputs.decoder_step(sizes, form, 2, 7, *((5, 1) if is_cached else (0, 3)))
    parts = ("decoder",) if is_cached else ("decoder", "encoder")

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = network

        def forward(self, *tensors: Any) -> Any:
            given = dict(zip(example, tensors, strict=True))
            caches = {part: transformers.DynamicCache() for part in ("decoder", "encoder")}
            for layer in range(sizes.layers if is_cached else 0):
                for part, cache in caches.items():
                    cache.update(
                        *(given[f"{PAST}.{layer}.{part}.{kind}"] for kind in ("key", "value")), layer
                    )
            # With a full cache, only the shape of the encoder's result is read.
            encoded = given[f"{PAST}.0.encoder.key"].transpose(1, 2).flatten(2) if is_cached else None
            masks = {"attention_mask": given["encoder_attention_mask"]} if sizes.masks_encoder else {}
            result = self.model(
                decoder_input_ids=given["input_ids"],
                encoder_outputs=(given.get("encoder_hidden_states", encoded),),
                past_key_values=transformers.EncoderDecoderCache(*caches.values()),
                use_cache=True,
                **masks,
            )
            layers = [caches[part].layers[layer] for layer in range(sizes.layers) for part in parts]
            return result.logits, *(x for layer in layers for x in (layer.keys, layer.values))

    torch.onnx.export(
        Step().eval(),
        tuple(torch.from_numpy(array) for array in example.values()),
        str(path),
        input_names=list(example),
        output_names=["logits", *sizes.caches(PRESENT, parts)],
        dynamic_axes={name: _symbolic_axes(name) for name in example},
        dynamo=False,
    )


def merge(first_path: Path, cached_path: Path, path: Path) -> None:
    """One If on use_cache_branch holds both graphs, which share their weights and the inputs."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    first, cached = onnx.load(first_path), onnx.load(cached_path)
    inputs = {port.name: port for model in (first, cached) for port in model.graph.input}
    outputs = list(first.graph.output)
    weights: dict[Any, onnx.TensorProto] = {}

    def branch(model: onnx.ModelProto, prefix: str) -> onnx.GraphProto:
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        names = {prefix + name: name for name in inputs}
        for tensor in graph.initializer:
            content = (tensor.data_type, tuple(tensor.dims), tensor.raw_data)
            names[tensor.name] = weights.setdefault(content, tensor).name
        pending = list(graph.node)
        while pending:
            node = pending.pop()
            node.input[:] = [names.get(name, name) for name in node.input]
            pending += [inner for field in node.attribute for inner in field.g.node]
        # What a branch does not compute, it gives as an empty tensor.
        empty = numpy_helper.from_array(np.zeros((0, 1, 1, 1), np.float32))
        ends = [prefix + port.name for port in outputs]
        missing = [name for name in ends if name not in {port.name for port in graph.output}]
        nodes = [*graph.node, *(helper.make_node("Constant", [], [name], value=empty) for name in missing)]
        ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in ends]
        return helper.make_graph(nodes, prefix, [], ports)

    branches = {"then_branch": branch(cached, "cached/"), "else_branch": branch(first, "first/")}
    choice = helper.make_node("If", ["use_cache_branch"], [port.name for port in outputs], "if", **branches)
    flag = helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    ends = [helper.make_tensor_value_info(port.name, onnx.TensorProto.FLOAT, None) for port in outputs]
    graph = helper.make_graph([choice], "merged", [*inputs.values(), flag], ends, list(weights.values()))
    onnx.save(helper.make_model(graph, opset_imports=first.opset_import, ir_version=first.ir_version), path)
