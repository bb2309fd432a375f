"""onefold.passes and onefold.pattern, and compiling with a pipeline of one's own."""

import gc
import io
import threading
import weakref

import numpy as np
import pytest
from onnx import TensorProto, helper

import onefold
from onefold import InvalidInput, InvalidModel, ir, ops, passes, pattern

X = np.linspace(-2, 2, 8, dtype="float32")


def module_of(body, *shapes):
    return ir.Module(ir.function(*map(ir.tensor_type, shapes or [[8]]))(body))


def kernels(model):
    return [kernel["ops"] for kernel in model.explain()["kernels"]]


def exp_model():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [8]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Exp", ["x"], ["y"])], "g", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def logging_pass(log, name, level=0):
    @passes.module_pass(name=name, level=level)
    def run(module):
        log.append(name)
        return module

    return run


def times(factor):
    return passes.function_pass(lambda function: function.with_result(function.result * factor), name="Times")


def test_passes_by_name():
    module = module_of(lambda x: x + ops.exp(ir.constant(0.0)))
    assert ir.structural_equal(passes.get("FoldConstant")(module), module_of(lambda x: x + 1))
    assert len(module.main.nodes) == 3
    assert {step.name for step in passes.default_pipeline()} <= set(passes.names())
    assert all(passes.get(name).summary for name in passes.names())
    with pytest.raises(InvalidInput, match="did you mean 'FoldConstant'"):
        passes.get("FoldConstants")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "ab"),
        ({"level": 1}, "a"),
        ({"level": 1, "required": ["c"]}, "ac"),
        ({"disabled": ["a"]}, "b"),
    ],
)
def test_the_context_picks_among_a_sequence(settings, expected):
    log = []
    inner = passes.Sequential([logging_pass(log, "b", 2), logging_pass(log, "c", 4)])
    sequence = passes.Sequential([logging_pass(log, "a"), inner, "FoldConstant"])
    with passes.PassContext(**settings):
        sequence(module_of(ops.exp))
    assert "".join(log) == expected


def test_contexts_nest_and_belong_to_a_thread():
    levels = []
    with passes.PassContext(1):
        with passes.PassContext(2):
            levels.append(passes.PassContext.current().level)
        levels.append(passes.PassContext.current().level)
        thread = threading.Thread(target=lambda: levels.append(passes.PassContext.current().level))
        thread.start()
        thread.join()
    assert levels == [2, 1, 3]


def test_config_is_typed_and_reaches_a_python_pass():
    @passes.function_pass(config={"factor": 2.0})
    def Scale(function):
        return function.with_result(function.result * passes.PassContext.current().config["Scale.factor"])

    module = module_of(lambda x: x)
    assert ir.structural_equal(Scale(module), module_of(lambda x: x * 2))
    assert ir.structural_equal(Scale.with_config(factor=4)(module), module_of(lambda x: x * 4))
    (y,) = onefold.compile(module, pipeline=[Scale], config={"Scale.factor": 3})(X)
    np.testing.assert_array_equal(y, X * 3)
    with passes.PassContext(config={"Scale.factor": 5}):
        assert ir.structural_equal(passes.get("FoldConstant")(Scale(module)), module_of(lambda x: x * 5))
    with passes.PassContext(config={"Scale.factor": "much"}), pytest.raises(InvalidInput, match="a number"):
        Scale(module)
    with passes.PassContext(config={"Scale.facto": 1}), pytest.raises(InvalidInput, match="did you mean"):
        Scale(module)


def test_instruments_watch_a_sequence_and_a_compile():
    timer, text = passes.TimeEach(), io.StringIO()
    with passes.PassContext(instruments=[timer, passes.PrintEach(text), passes.VerifyEach()]):
        passes.Sequential([times(2), "FoldConstant"])(module_of(ops.exp))
    assert [name for name, _ in timer.times] == ["Times", "FoldConstant"]
    assert text.getvalue().count("multiply") == 2

    onefold.compile(exp_model())  # Now it is in the cache.
    with passes.PassContext(0, instruments=[timer]):
        onefold.compile(exp_model())
    assert "FuseOps" in str(timer)


def test_an_exception_comes_back_as_itself():
    error = KeyboardInterrupt("mine")

    def fail(*arguments):
        raise error

    module, anything = module_of(ops.exp), pattern.call("exp")
    instrument = passes.Instrument()
    instrument.before = fail

    def watched():
        with passes.PassContext(instruments=[instrument]):
            onefold.compile(module)

    for attempt in (
        lambda: passes.Sequential([passes.module_pass(fail)])(module),
        lambda: onefold.compile(exp_model(), pipeline=[passes.function_pass(fail)]),
        lambda: pattern.rewrite(anything, fail, module),
        lambda: anything.where(fail).match(module.main.result),
        lambda: passes.FuseOpsByPattern([pattern.Entry("mine.exp", anything, fail)])(module),
        lambda: ir.if_else(ir.constant(True), fail, fail),
        watched,
    ):
        with pytest.raises(KeyboardInterrupt) as caught:
            attempt()
        assert caught.value is error
    assert passes.PassContext.current().instruments == ()


def test_a_pass_that_gives_rubbish_is_named():
    module, stray = module_of(ops.exp), ir.parameter("stray", [8])
    with pytest.raises(InvalidInput, match="Lazy must give a Module, and gave None"):
        passes.module_pass(lambda module: None, name="Lazy")(module)
    with pytest.raises(InvalidModel, match=r"Leaky.*'stray' is a free variable"):
        passes.function_pass(lambda function: function.with_result(stray), name="Leaky")(module)


def test_a_pipeline_need_not_fuse_nor_end_with_fusion():
    module = module_of(lambda x: ops.relu(ops.exp(x)))
    assert kernels(onefold.compile(module, pipeline=[])) == [["exp"], ["relu"]]
    assert kernels(onefold.compile(module, pipeline=passes.default_pipeline())) == [["exp", "relu"]]
    model = onefold.compile(module, pipeline=[*passes.default_pipeline(), times(2)])
    assert kernels(model) == [["exp", "relu"], ["multiply"]]
    np.testing.assert_allclose(model(X)[0], np.exp(X) * 2, rtol=1e-6)


def test_a_pipeline_never_meets_the_cache():
    for factor in None, 2, 3, None:
        pipeline = factor and [times(factor), *passes.default_pipeline()]
        (y,) = onefold.compile(exp_model(), pipeline=pipeline)(X)
        np.testing.assert_allclose(y, np.exp(X) * (factor or 1), rtol=1e-6)


def test_a_module_takes_pins():
    module = module_of(lambda x: ops.reshape(x, [-1]), ["n", 2])
    assert onefold.compile(module).outputs[0].shape == ("2*n",)
    assert onefold.compile(module, dims={"n": 4}).outputs[0].shape == (8,)
    (y,) = onefold.compile(module, shapes={"x": (4, 2)})(X.reshape(4, 2))
    np.testing.assert_array_equal(y, X)
    with pytest.raises(InvalidInput, match="no symbolic size 'm'"):
        onefold.compile(module, dims={"m": 4})


def test_bind_params():
    bound = passes.BindParams({"w": X})(module_of(lambda x, w: x * w, [8], [8]))
    assert ir.structural_equal(bound, module_of(lambda x: x * X))


def test_convert_layout():
    weights = np.ones((2, 2, 1, 1), "float32")
    module = module_of(lambda x: ops.relu(ops.conv2d(x, weights)), [1, 2, 2, 2])
    converted = passes.ConvertLayout({"conv2d": "NHWC"})(module)
    assert [node.attrs["channels_last"] for node in converted.main.nodes if node.op == "conv2d"] == [True]
    x = X.reshape(1, 2, 2, 2)
    np.testing.assert_allclose(
        ir.evaluate(converted, x)[0], np.maximum(x.sum(1, keepdims=True), 0).repeat(2, 1)
    )


def test_a_pass_lives_as_long_as_what_holds_it_and_no_longer():
    class Cycle:
        def __call__(self, module):
            return module

    cycle = Cycle()
    cycle.sequence = sequence = passes.Sequential([passes.module_pass(cycle)])
    watcher = weakref.ref(cycle)
    del cycle
    gc.collect()
    assert len(sequence(module_of(ops.exp))) == 1
    del sequence
    gc.collect()
    assert watcher() is None


def test_matching():
    x, w = ir.parameter("x", [4, 8]), ir.constant(np.ones((8, 8), "float32"))
    a = pattern.wildcard("a")
    swish = a * pattern.call("sigmoid", a)
    assert swish.match(ops.sigmoid(x) * x)["a"] is x
    assert swish.match(ops.sigmoid(x) * ops.exp(x)) is None

    layer = pattern.optional("relu", a @ pattern.constant("w"))
    assert [node.op for node in layer.match(ops.relu(x @ w)).nodes] == ["matmul", "relu"]
    assert layer.match(x @ w)["w"] is w
    assert layer.match(ops.dense(x, w)) is None

    assert (a * 0.1).match(x * 0.1)
    assert not (a * 0.1).match(x * 0.2)
    assert (pattern.call("exp") | pattern.parameter("p")).match(x).captures == {"p": x}
    assert not (~pattern.parameter()).match(x)
    assert a.with_dtype("float32").with_shape([None, 8]).match(x)
    assert not a.with_shape([8, None]).match(x)
    assert pattern.call("split", a, axis=1)[1].match(ops.split(x, 2, axis=1)[1])
    assert not pattern.call("split", a)[0].match(ops.split(x, 2)[1])
    with pytest.raises(InvalidModel, match="did you mean 'relu'"):
        pattern.call("relux")


def test_rewriting():
    x = pattern.wildcard("x")
    module = module_of(lambda x: ops.exp(ops.negative(-x)))
    assert ir.structural_equal(
        pattern.rewrite(pattern.call("negative", -x), lambda m: m["x"], module), module_of(ops.exp)
    )
    assert ir.structural_equal(pattern.rewrite(-x, lambda m: None, module), module)
    with pytest.raises(InvalidInput, match=r"float32\[\]"):
        pattern.rewrite(-x, lambda m: ops.sum(m["x"]), module)
    with pytest.raises(InvalidInput, match="does not settle"):
        pattern.rewrite(-x, lambda m: ops.negative(ops.sin(m["x"])), module, repeat=True)


def test_the_registry_serves_fusion_by_pattern():
    def composites(module):
        return [node.attrs["callee"].attrs["composite"] for node in module.main.nodes if node.op == "call"]

    exp = pattern.call("exp", pattern.wildcard("x"))
    pattern.register(
        pattern.Entry("mine.relu_exp", pattern.call("relu", exp), lambda m: m["x"].op == "parameter"),
        pattern.Entry("mine.exp", exp),
    )
    gc.collect()
    try:
        assert [entry.name for entry in pattern.registered("mine.")] == ["mine.relu_exp", "mine.exp"]
        fused = passes.FuseOpsByPattern()(module_of(lambda x: ops.relu(ops.exp(ops.relu(ops.exp(x))))))
    finally:
        pattern.unregister("mine.")
    assert composites(fused) == ["mine.relu_exp", "mine.exp"]
    assert pattern.call_function("mine.exp").match(fused.main.result.inputs[0])
    assert pattern.registered("mine.") == []
