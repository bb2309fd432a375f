"""onefold.ir: sizes, types, values, functions, modules, the analyses and the walkers."""

import copy

import numpy as np
import pytest
from onnx import TensorProto, helper

import onefold
from onefold import InvalidInput, InvalidModel, ir, ops

RNG = np.random.default_rng(0)


def chain(length, op=ops.sin):
    value = x = ir.parameter("x", [4])
    for _ in range(length):
        value = op(value)
    return ir.Function([x], value)


def ops_of(function):
    return [node.op for node in function.nodes]


def onnx_model():
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 3])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    nodes = [helper.make_node("Exp", ["x"], ["e"], "first"), helper.make_node("Relu", ["e"], ["y"], "second")]
    return helper.make_model(
        helper.make_graph(nodes, "g", [x], [y]), opset_imports=[helper.make_opsetid("", 17)]
    )


def test_sizes_are_kept_in_one_form():
    n, m = ir.size("n"), ir.size("m")
    assert (n + m) * 2 - m == 2 * n + m
    assert hash(n + 1) == hash(1 + n)
    assert (4 * n + 3) // 4 == n
    assert (4 * n + 3) % 4 == 3
    assert type(n - n) is int
    assert ir.min_size(n, n + 1) == n
    assert ir.max_size(2, 5) == 5
    with pytest.raises(InvalidInput, match="positive"):
        n // 0


def test_types():
    tensor = ir.tensor_type(["n", 3], np.int8)
    assert (tensor.kind, tensor.dtype, tensor.shape) == ("tensor", np.int8, (ir.size("n"), 3))
    function = ir.function_type([tensor], ir.tuple_type(tensor, ir.reference_type(tensor)))
    assert str(function) == "fn(int8[n, 3]) -> (int8[n, 3], ref<int8[n, 3]>)"
    assert function.fields[0] == tensor != ir.tensor_type(["n", 3])
    with pytest.raises(InvalidInput, match="not a tensor"):
        _ = function.shape


def test_a_node_is_one_object():
    x = ir.parameter("x", [2])
    y = ops.exp(x)
    assert y.inputs[0] is x
    assert x in y.inputs
    assert copy.deepcopy(y) is y
    assert ops.exp(x) != y


def test_python_is_never_asked_for_the_truth_of_a_tensor():
    x, y = ir.parameter("x", [2]), ir.parameter("y", [2])
    with pytest.raises(InvalidInput, match="truth value"):
        bool(x < y)
    with pytest.raises(InvalidInput, match=r"ops\.equal"):
        _ = x == 0
    with pytest.raises(InvalidInput, match=r"ops\.equal"):
        ops.where(x == y, x, y)


def test_a_constant_is_a_copy_that_cannot_be_changed():
    array = np.arange(6, dtype=">i4").reshape(2, 3).T
    value = ir.constant(array)
    array[:] = 0
    held = value.attrs["value"]
    assert held.tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(ValueError, match="read-only"):
        held[0, 0] = 1
    assert [ir.constant(n).dtype for n in (True, 1, 1.0, np.float64(1))] == [
        bool,
        "int64",
        "float32",
        "float64",
    ]
    assert ir.constant([1.5], "bfloat16").attrs["value"].astype(float).tolist() == [1.5]


def test_tuples_and_output_names():
    @ir.function(ir.tensor_type(["n", 6]))
    def main(x):
        a, b, c = ops.split(x, 3, axis=-1)
        pair = ir.make_tuple(a, (b, c))
        return pair[0] + pair[-1][1], b

    model = onefold.compile(ir.Module(main, ["sum", "middle"]))
    x = RNG.random((5, 6), "float32")
    outputs = model.run({"x": x})
    np.testing.assert_array_equal(outputs["sum"], x[:, :2] + x[:, 4:])
    np.testing.assert_array_equal(outputs["middle"], x[:, 2:4])
    with pytest.raises(InvalidInput, match="2 outputs"):
        ir.Module(main, ["one"])


def test_a_module_is_a_mapping_that_never_changes():
    first, second = chain(1), chain(2)
    module = ir.Module(first)
    edited = module.with_functions({"main": None, "other": second})
    assert dict(module) == {"main": first}
    assert dict(edited) == {"other": second}
    with pytest.raises(InvalidModel, match="no function 'main'"):
        onefold.compile(edited)


def test_function_attributes():
    function = chain(1).with_attrs(composite="mine.sin", tiles=[4, 8])
    assert function.attrs == {"composite": "mine.sin", "tiles": (4, 8)}
    assert function.with_attrs(tiles=None).attrs == {"composite": "mine.sin"}


def test_from_onnx_keeps_names_and_takes_pins():
    module = ir.from_onnx(onnx_model())
    assert module.output_names == ("y",)
    assert [(node.op, node.origin) for node in module.main.nodes] == [
        ("exp", ("first",)),
        ("relu", ("second",)),
    ]
    assert module.main.result.shape == (ir.size("batch"), 3)
    assert ir.from_onnx(onnx_model(), dims={"batch": 2}).main.result.shape == (2, 3)


def test_equality_sees_structure_and_not_names():
    x, y = ir.parameter("x", [4]), ir.parameter("y", [4])
    same = ir.Function([y], ops.sin(ops.sin(y)))
    assert ir.structural_equal(chain(2), same)
    assert ir.structural_hash(ir.Module(chain(2))) == ir.structural_hash(ir.Module(same))
    assert not ir.structural_equal(chain(2), chain(2, ops.cos))
    assert not ir.structural_equal(ir.Function([x, y], x - y), ir.Function([x, y], y - x))
    assert ir.structural_equal(x + 1, y + 1)
    assert not ir.structural_equal(x + 1, x + 2)


def test_free_variables_and_well_formedness():
    x, stray = ir.parameter("x", [4]), ir.parameter("stray", [4])
    function = ir.Function([x], x + stray)
    assert ir.free_variables(function) == (stray,)
    assert ir.free_variables(function.result) == (x, stray)
    assert ir.is_well_formed(chain(1))
    assert not ir.is_well_formed(function)
    for use in ir.verify, ir.evaluate, onefold.compile, onefold.passes.get("FoldConstant"):
        with pytest.raises(InvalidModel, match="'stray' is a free variable"):
            use(function)


def test_a_size_that_no_input_gives_is_refused():
    x = ir.parameter("x", ["n"])
    with pytest.raises(InvalidModel, match="the size 'm' has no value"):
        onefold.compile(ir.Function([x], ops.sum(ops.reshape(x, ["m", 2]))))


def test_uses():
    x = ir.parameter("x", [4])
    square = x * x
    total = square + x
    assert ir.uses(ir.Function([x], total)) == {x: [square, square, total], square: [total], total: []}


def test_a_visitor_sees_each_node_once_and_looks_into_branches():
    class Log(ir.Visitor):
        def __init__(self):
            self.seen = []

        def visit_exp(self, node):
            self.seen.append("EXP")

        def visit(self, node):
            if node.op != "parameter":
                self.seen.append(node.op)

    @ir.function(ir.tensor_type([], "bool"), ir.tensor_type([4]))
    def main(flag, x):
        shared = ops.exp(x)
        return ir.if_else(flag, lambda: ops.sin(shared), lambda: shared) * shared

    log = Log()
    log(ir.Module(main))
    assert log.seen == ["EXP", "sin", "if", "multiply"]


class SinToCos(ir.Mutator):
    def visit_sin(self, node):
        return ops.cos(*node.inputs)


def test_a_mutator_leaves_its_argument_and_shares_what_it_keeps():
    function = chain(3)
    assert ir.structural_equal(SinToCos()(function), chain(3, ops.cos))
    assert ops_of(function) == ["sin"] * 3
    untouched = ir.Module(chain(3, ops.exp))
    assert SinToCos()(untouched) is untouched


def test_a_mutator_rewrites_branches_unless_it_declines_to_enter():
    def branching(op):
        flag, x = ir.parameter("flag", [], "bool"), ir.parameter("x", [4])
        return ir.Function([flag, x], ir.if_else(flag, lambda: op(x), lambda: x))

    class Shallow(SinToCos):
        def enters(self, function):
            return False

    assert ir.structural_equal(SinToCos()(branching(ops.sin)), branching(ops.cos))
    assert ir.structural_equal(Shallow()(branching(ops.sin)), branching(ops.sin))


def test_a_mutator_may_change_a_type_and_keeps_origins():
    class Widen(ir.Mutator):
        def visit_exp(self, node):
            assert self.original.origin == ("first",)
            return ops.exp(ops.cast(node.inputs[0], "float64"))

    main = Widen()(ir.from_onnx(onnx_model())).main
    assert main.result.dtype == np.float64
    assert [node.origin for node in main.nodes] == [("first",), ("first",), ("second",)]


def test_no_walk_recurses_along_a_chain():
    function = chain(30_000)
    ir.Visitor()(function)
    assert set(ops_of(SinToCos()(function))) == {"cos"}
    assert len(ir.uses(function)) == 30_001
