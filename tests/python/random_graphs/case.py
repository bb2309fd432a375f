"""A graph together with what ONNX Runtime gives for each of its values."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 20


@dataclass(eq=False)
class Value:
    """`runs` has an array for each run of the model. Runs differ in their symbolic sizes."""

    name: str
    runs: list[np.ndarray]
    is_constant: bool = False
    # The same, had each node rounded differently. None if every correct engine gives the same bits.
    disturbed: list[np.ndarray] | None = None

    @property
    def dtype(self):
        return self.runs[0].dtype

    @property
    def rank(self):
        return self.runs[0].ndim

    @property
    def shape(self):
        """A size is a number or, if it is symbolic, a tuple of its values in the runs."""
        columns = zip(*(array.shape for array in self.runs), strict=True)
        return [sizes[0] if len(set(sizes)) == 1 else sizes for sizes in columns]

    def declaration(self):
        shape = [size if is_fixed(size) else "_".join(["n", *map(str, size)]) for size in self.shape]
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), shape)


def is_fixed(size):
    return isinstance(size, int)


def least(size):
    return size if is_fixed(size) else min(size)


@dataclass(eq=False)
class Node:
    op: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict

    def proto(self):
        inputs = [value.name if value else "" for value in self.inputs]
        return helper.make_node(self.op, inputs, [value.name for value in self.outputs], **self.attributes)


@dataclass
class Case:
    """What no node gives is an input or an initializer, so any of the nodes may be left out."""

    nodes: list[Node]
    outputs: list[Value]
    target: str = "host"
    pinned_run: int | None = None  # If set, the sizes are fixed to those of this run.

    @property
    def runs(self):
        return range(len(self.outputs[0].runs)) if self.pinned_run is None else [self.pinned_run]

    def leaves(self):
        made = {value for node in self.nodes for value in node.outputs}
        read = [value for node in self.nodes for value in node.inputs if value] + self.outputs
        return [value for value in dict.fromkeys(read) if value not in made]

    def inputs(self):
        return [value for value in self.leaves() if not value.is_constant]

    def feed(self, run):
        return {value.name: value.runs[run] for value in self.inputs()}

    def model(self):
        inputs = [Value(value.name, [value.runs[run] for run in self.runs]) for value in self.inputs()]
        graph = helper.make_graph(
            [node.proto() for node in self.nodes],
            "random",
            [value.declaration() for value in inputs],
            [onnx.ValueInfoProto(name=value.name) for value in self.outputs],
            [numpy_helper.from_array(v.runs[0], v.name) for v in self.leaves() if v.is_constant],
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])

    def __str__(self):
        def show(value):
            if value is None:
                return "_"
            if value.is_constant and value.runs[0].size <= 8:
                return str(value.runs[0].tolist())
            return f"{'const' if value.is_constant else value.name}: {value.dtype}{value.shape}"

        lines = [
            f"{', '.join(map(show, node.outputs))} = {node.op}({', '.join(map(show, node.inputs))})"
            f" {node.attributes or ''}"
            for node in self.nodes
        ]
        pinned = "" if self.pinned_run is None else f", with the sizes of run {self.pinned_run}"
        names = ", ".join(value.name for value in self.outputs)
        return "\n".join([*lines, f"return {names} on {self.target}{pinned}"])
