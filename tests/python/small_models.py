"""Small models for the tests of the command and the package, with their answers by NumPy."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

WEIGHT = np.arange(-6, 6, dtype=np.float32).reshape(4, 3)
X = np.arange(-3, 5, dtype=np.float32).reshape(2, 4)


def port(name, dtype, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def make_model(nodes, inputs, outputs, weights=None):
    tensors = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def dense(weight=WEIGHT):
    """y = relu(x @ weight), for any batch."""
    nodes = [
        helper.make_node("MatMul", ["x", "weight"], ["product"], name="multiply"),
        helper.make_node("Relu", ["product"], ["y"], name="rectify"),
    ]
    x, y = (port(name, "float32", ["batch", size]) for name, size in zip("xy", weight.shape, strict=True))
    return make_model(nodes, [x], [y], {"weight": weight})


def dense_answer(x, weight=WEIGHT):
    return np.maximum(x @ weight, 0)


def identity(dtype, shape, source="x", result="y"):
    node = helper.make_node("Identity", [source], [result])
    return make_model([node], [port(source, dtype, shape)], [port(result, dtype, shape)])


def lookup():
    """rows = WEIGHT[ids], and kept = mask as floats."""
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"], name="look"),
        helper.make_node("Cast", ["mask"], ["kept"], to=onnx.TensorProto.FLOAT),
    ]
    sizes = ["batch", "length"]
    inputs = [port("ids", "int64", sizes), port("mask", "int64", sizes)]
    outputs = [port("rows", "float32", [*sizes, 3]), port("kept", "float32", sizes)]
    return make_model(nodes, inputs, outputs, {"table": WEIGHT})


def unsupported():
    """Two nodes of operators that do not exist, side by side."""
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["y"], name="first", domain="example"),
        helper.make_node("Twiddle", ["x"], ["z"], name="second", domain="example"),
    ]
    model = make_model(nodes, [port("x", "float32", [2])], [port(name, "float32", [2]) for name in "yz"])
    model.opset_import.append(helper.make_opsetid("example", 1))
    return model


def saved(model, path="model.onnx"):
    onnx.save(model, path)
    return path
