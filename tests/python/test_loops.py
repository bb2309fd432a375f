"""Loop functions, their passes, and each step of a schedule: as text, and against NumPy."""

import copy
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

import onefold
from onefold import InvalidInput, InvalidModel, ir, loops, ops, passes, pattern

RNG = np.random.default_rng(0)
N = ir.size("n")


def floats(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def graph(body, *shapes, dtype="float32"):
    return ir.function(*[ir.tensor_type(shape, dtype) for shape in shapes])(body)


def schedule_of(body, *shapes, dtype="float32"):
    return loops.Schedule(loops.function(graph(body, *shapes, dtype=dtype), "f"))


def calling(function):
    return ir.Module(ir.Function(function.params, loops.call(function, *function.params)))


def run(schedule, *inputs):
    return onefold.compile(calling(schedule.function), threads=2)(*inputs)[0]


def after(module, *names):
    return passes.Sequential([passes.get(name) for name in names])(module)


def assert_stages(schedule, expected):
    stages = "\n".join(str(schedule).splitlines()[1:-1])
    assert textwrap.dedent(stages) == textwrap.dedent(expected).strip()


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


def product(dtype="float32"):
    return schedule_of(lambda a, b: ops.matmul(a, b), [N, 6], [6, 20], dtype=dtype)


def check_product(schedule):
    model = onefold.compile(calling(schedule.function), threads=2)
    for n in (0, 1, 4, 7):
        a, b = floats(n, 6), floats(6, 20)
        assert_close(model(a, b)[0], a @ b)


def test_each_operator_is_a_stage():
    schedule = schedule_of(lambda x, y: ops.sum(ops.exp(x + y) + x, 1), [N, 5], [5])
    assert str(schedule) == textwrap.dedent("""\
        loops f(x: float32[n, 5], y: float32[5]):
          stage add: float32[n, 5]
            for i0 < n:
              for i1 < 5:
                add[i0, i1] = add(x[i0, i1], y[i1])
          stage exp: float32[n, 5]
            for i0 < n:
              for i1 < 5:
                exp[i0, i1] = exp(add[i0, i1])
          stage add_1: float32[n, 5]
            for i0 < n:
              for i1 < 5:
                add_1[i0, i1] = add(exp[i0, i1], x[i0, i1])
          stage sum: float32[n] = 0
            for i0 < n:
              for k0 < 5:
                sum[i0] += add_1[i0, k0]
          return sum
        """)
    assert schedule.stage("sum").loops == (
        loops.Loop("sum", "i0", N, False),
        loops.Loop("sum", "k0", 5, True),
    )


def test_reductions_within_an_operator_are_stages():
    schedule = schedule_of(lambda x: ops.softmax(x), [3, N])
    assert [stage.name for stage in schedule.stages] == ["softmax_maximum", "softmax_sum", "softmax"]
    schedule.parallel(schedule.stage("softmax_sum").loops[0])
    x = floats(3, 9)
    assert_close(run(schedule, x), np.exp(x) / np.exp(x).sum(1, keepdims=True))


def test_compute_inline():
    def body(x):
        shifted = ops.transpose(x) + 1
        return ops.pad(shifted * shifted, [0, 1], [0, 0])

    schedule = schedule_of(body, [2, 3])
    for stage in schedule.stages[:-1]:
        schedule.compute_inline(stage)
    assert_stages(
        schedule,
        """
        stage pad: float32[3, 3]
          for i0 < 3:
            for i1 < 3:
              t0 = add(x[i1 - 1, i0], 1)
              pad[i0, i1] = inside_or(multiply(t0, t0), 0)
        """,
    )
    x = floats(2, 3)
    assert_close(run(schedule, x), np.pad((x.T + 1) ** 2, [(0, 0), (1, 0)]))


def test_split_guards_only_the_tails_that_it_may_have():
    schedule = product()
    i, j, k = schedule.stage("matmul").loops
    schedule.split(i, 4)
    assert [loop.extent for loop in schedule.split(j, 5)] == [4, 5]
    schedule.split(k, 4)
    assert_stages(
        schedule,
        """
        stage matmul: float32[n, 20] = 0
          for i0_outer < floor_div(n + 3, 4):
            for i0_inner < 4:
              for i1_outer < 4:
                for i1_inner < 5:
                  for k0_outer < 2:
                    for k0_inner < 4:
                      if 4*i0_outer + i0_inner < n and 4*k0_outer + k0_inner < 6:
                        matmul[{i}, {j}] += a[{i}, {k}] * b[{k}, {j}]
        """.replace("{i}", "4*i0_outer + i0_inner")
        .replace("{j}", "5*i1_outer + i1_inner")
        .replace("{k}", "4*k0_outer + k0_inner"),
    )
    check_product(schedule)


def test_reorder():
    schedule = product()
    i, _, k = schedule.stage("matmul").loops
    schedule.reorder(k, i)
    assert_stages(
        schedule,
        """
        stage matmul: float32[n, 20] = 0
          for k0 < 6:
            for i1 < 20:
              for i0 < n:
                matmul[i0, i1] += a[i0, k0] * b[k0, i1]
        """,
    )
    check_product(schedule)


def kernel_files(module, folder, suffix, **options):
    onefold.compile(module, dump_dir=folder, **options)
    return "".join(path.read_text() for path in sorted(folder.glob("*" + suffix)))


@pytest.mark.parametrize(
    ("step", "position", "header", "sign", "count"),
    [
        ("parallel", 0, "parallel for i0 < n:", "for task < n:", 1),
        ("vectorize", 1, "vectorized for i1 < 20:", "float32x4 = multiply_add", 1),
        ("unroll", 2, "unrolled for k0 < 6:", "multiply_add", 6),
    ],
)
def test_marks_reach_the_kernel(step, position, header, sign, count, tmp_path):
    def signs(name):
        return kernel_files(calling(schedule.function), tmp_path / name, ".loops", target="x86-64-v2").count(
            sign
        )

    schedule = product()
    schedule.reorder(*schedule.stage("matmul").loops)
    assert header not in str(schedule)
    assert signs("before") < count
    getattr(schedule, step)(schedule.stage("matmul").loops[position])
    assert header in str(schedule)
    assert signs("after") == count
    check_product(schedule)


def test_only_integer_reductions_may_change_their_order():
    def reversed_reduction(dtype):
        schedule = product(dtype)
        schedule.reorder(*reversed(schedule.split(schedule.stage("matmul").loops[2], 4)))
        return schedule

    a, b = RNG.integers(-99, 99, (3, 6), np.int32), RNG.integers(-99, 99, (6, 20), np.int32)
    np.testing.assert_array_equal(run(reversed_reduction("int32"), a, b), a @ b)
    with pytest.raises(InvalidInput, match="round differently"):
        reversed_reduction("float32")


def test_halves_accumulate_in_float32_in_any_order_of_loops():
    schedule = schedule_of(lambda x: ops.sum(x, 0), [4096, 3], dtype="float16")
    schedule.reorder(*reversed(schedule.stage("sum").loops))
    np.testing.assert_array_equal(run(schedule, np.ones((4096, 3), np.float16)), [4096] * 3)


def test_a_scheduled_lookup_checks_its_indices():
    table, rows = ir.parameter("table", [5, 3]), ir.parameter("rows", [N], "int64")
    schedule = loops.Schedule(loops.function(ir.Function([table, rows], ops.take(table, rows, axis=0)), "f"))
    schedule.vectorize(schedule.stage("take").loops[0])
    assert "t0 = rows[i0]\n        take[i0, i1] = table[t0, i1]" in str(schedule)
    data = floats(5, 3)
    np.testing.assert_array_equal(run(schedule, data, np.array([4, -2, 0])), data[[4, -2, 0]])
    with pytest.raises(InvalidInput, match="out of range"):
        run(schedule, data, np.array([1, 5]))


def loop(stage, name):
    return loops.Loop(stage, name, 0, False)


REFUSALS = [
    (
        "parallel",
        [loop("matmul", "k0")],
        r"parallel\(matmul, k0\) is refused: k0 is a reduction loop: its threads",
    ),
    ("vectorize", [loop("matmul", "k0")], "its lanes"),
    ("vectorize", [loop("exp", "i0")], "one vectorized loop at most, and i1 is that"),
    ("unroll", [loop("matmul", "i0")], "n, which is no constant"),
    ("unroll", [loop("matmul", "i1")], "more than 256 copies"),
    ("split", [loop("exp", "i1"), 2], "i1 is vectorized already"),
    ("split", [loop("exp", "i0"), 0], "from 1 to"),
    ("split", [loop("exp", "i0"), 10**30], "from 1 to"),
    ("split", [loop("exp", "i0"), 1.5], "must be an integer"),
    ("split", [loop("exp", "i7"), 2], r"no loop 'i7'; the loops are \[i0, i1\]"),
    ("split", [loop("abs", "i0"), 2], "is inlined"),
    ("split", ["i0", 2], "must be a onefold.loops.Loop"),
    ("reorder", [loop("exp", "i0"), loop("exp", "i0")], "named twice"),
    ("reorder", [loop("exp", "i0"), loop("relu", "i1")], "of one stage"),
    ("reorder", [], "of one stage"),
    ("compute_inline", ["matmul"], "is a reduction"),
    ("compute_inline", ["relu"], "is a result"),
    ("compute_inline", ["exp"], "have been scheduled"),
    ("compute_inline", ["tanh"], r"no stage 'tanh'; the stages are \[matmul, exp, relu\]"),
    ("compute_inline", [None], "expected"),
    ("stage", ["tanh"], "no stage 'tanh'"),
]


@pytest.mark.parametrize(("step", "arguments", "message"), REFUSALS)
def test_a_refused_step_changes_nothing(step, arguments, message):
    schedule = schedule_of(lambda a, b: ops.relu(ops.exp(ops.matmul(ops.abs(a), b))), [N, 6], [6, 300])
    schedule.compute_inline("abs")
    schedule.vectorize(schedule.stage("exp").loops[1])
    before = str(schedule)
    with pytest.raises(InvalidInput, match=message):
        getattr(schedule, step)(*arguments)
    assert str(schedule) == before
    assert schedule.steps == ("compute_inline(abs)", "vectorize(exp, i1)")


def test_inlining_that_doubles_the_work_at_each_stage_is_refused():
    def body(x):
        for _ in range(9):
            x = ops.concat([x, x])
        return x

    schedule = schedule_of(body, [N])
    with pytest.raises(InvalidInput, match="too many indices"):
        [schedule.compute_inline(stage) for stage in schedule.stages[:-1]]
    x = floats(3)
    np.testing.assert_array_equal(run(schedule, x), np.tile(x, 512))


def test_steps_survive_text_copies_and_the_default_pipeline():
    schedule = product()
    schedule.parallel(schedule.split(schedule.stage("matmul").loops[0], 2)[0])
    other = copy.copy(schedule)
    other.unroll(other.stage("matmul").loops[1])
    assert len(schedule.steps) == 2
    module = calling(schedule.function)
    parsed = ir.parse(str(module))
    assert ir.structural_equal(parsed, module)
    assert not ir.structural_equal(parsed, calling(other.function))
    assert str(loops.Schedule(loops.functions(parsed)["f"])) == str(schedule)
    (kernel,) = onefold.compile(parsed).explain()["kernels"]
    assert kernel["schedule"] == (
        "by hand, matmul of f: parallel i0_outer < floor_div(n + 1, 2), i0_inner < 2, i1 < 20, k0 < 6"
    )


@pytest.mark.parametrize("text", ["parallel(matmul, k0)", "split(matmul, i0)", "tile(matmul)", "split"])
def test_a_schedule_written_as_text_is_checked_too(text):
    with pytest.raises(InvalidModel, match="the schedule of 'f'"):
        onefold.compile(calling(product().function.with_attrs(schedule=text)))


def test_one_function_serves_calls_of_different_sizes():
    rows, count = ir.size("rows"), ir.size("count")
    definition = graph(lambda x: ops.view(x, [count, rows], lambda _, j: [rows - 1 - j]) * count, [rows])
    schedule = loops.Schedule(loops.function(definition, "f"))
    assert str(schedule).startswith("loops f(x: float32[rows], count):")
    schedule.vectorize(schedule.stage("view").loops[1])
    f = schedule.function
    main = graph(lambda a, b: (loops.call(f, a, sizes=[2]), loops.call(f, b, sizes=[rows + 1])), [rows], [5])
    a, b = floats(19), floats(5)
    module = ir.parse(str(ir.Module(main)))
    for first, second in (onefold.compile(module)(a, b), ir.evaluate(module, a, b)):
        assert_close(first, np.tile(a[::-1], (2, 1)) * 2)
        assert_close(second, np.tile(b[::-1], (20, 1)) * 20)


def test_wrong_calls():
    f = product().function
    a, b = f.params
    with pytest.raises(InvalidModel, match="'f': it takes 2 tensors and 0 sizes, not 2 and 1"):
        loops.call(f, a, b, sizes=[3])
    with pytest.raises(InvalidModel, match="are 6 and 20"):
        loops.call(f, b, b)
    with pytest.raises(InvalidModel, match=r"an argument is int8\[n, 6\]"):
        loops.call(f, ops.cast(a, "int8"), b)
    with pytest.raises(InvalidModel, match="no loop function"):
        loops.call(ir.Function([a], a), a)
    with pytest.raises(InvalidInput, match="no loop function"):
        loops.Schedule(ir.Function([a], a))
    with pytest.raises(InvalidInput, match="'b', which is none of its parameters"):
        loops.function(ir.Function([a], ops.matmul(a, b)), "g")
    with pytest.raises(InvalidModel, match="cannot be part of a loop function"):
        loops.function(ir.Function([a], ops.stop_fusion(a)), "g")
    with pytest.raises(InvalidInput, match="has no loop function 'g'"):
        loops.replace(calling(f), f.with_attrs(name="g"))
    with pytest.raises(InvalidInput, match="cannot become"):
        loops.replace(calling(f), loops.function(ir.Function([a], a), "f"))


def layer():
    return ir.Module(
        graph(lambda x, w: ops.exp(ops.stop_fusion(ops.relu(ops.matmul(x, w) + 1)) + 2), [N, 6], [6, 20])
    )


def check_layer(module):
    x, w = floats(7, 6), floats(6, 20)
    assert_close(onefold.compile(module)(x, w)[0], np.exp(np.maximum(x @ w + 1, 0) + 2))


def test_legalize_ops():
    module = after(layer(), "LegalizeOps")
    assert [node.op for node in module.main.nodes] == [
        *["call_loops"] * 3,
        "stop_fusion",
        *["call_loops"] * 2,
    ]
    assert list(loops.functions(module)) == ["add", "add_1", "exp", "matmul", "relu"]
    check_layer(module)


def test_legalize_ops_passes_the_sizes_that_no_operand_gives():
    module = after(ir.Module(graph(lambda x: ops.exp(ops.reshape(x, [3 * N])), [N, 3])), "LegalizeOps")
    assert [tuple(node.attrs["sizes"]) for node in module.main.nodes] == [(), (N,)]


def test_fuse_tir_costs_the_kernels_nothing():
    module = after(layer(), "LegalizeOps", "FuseOps", "FuseTIR")
    assert list(loops.functions(module)) == ["fused_add_exp", "fused_matmul_add_relu"]
    assert onefold.compile(module).explain() == onefold.compile(layer()).explain()
    check_layer(module)


@pytest.mark.parametrize("order", [["LegalizeOps"], ["FuseOps", "LegalizeOps"]])
def test_fusion_leaves_a_scheduled_function_alone(order):
    module = after(layer(), *order)
    schedule = loops.Schedule(loops.functions(module)["matmul"])
    schedule.vectorize(schedule.stage("matmul").loops[1])
    module = loops.replace(module, schedule.function)
    assert ir.structural_equal(
        loops.functions(after(module, "FuseOps", "FuseTIR"))["matmul"], schedule.function
    )
    check_layer(module)


def test_loop_functions_within_control_flow():
    def body(x):
        return ir.if_else(ops.sum(x) > 0, lambda: ops.exp(x), lambda: -x)

    module = after(ir.Module(graph(body, [N])), "LegalizeOps")
    schedule = loops.Schedule(loops.functions(module)["exp"])
    schedule.vectorize(schedule.stage("exp").loops[0])
    model = onefold.compile(after(loops.replace(module, schedule.function), "ForceNarrowIndexToInt32"))
    assert any("by hand" in kernel["schedule"] for kernel in model.explain()["kernels"])
    x = np.abs(floats(21))
    assert_close(model(x)[0], np.exp(x))
    assert_close(model(-x)[0], x)


def test_a_pass_schedules_what_the_default_pipeline_made():
    @passes.module_pass
    def vectorize_all(module):
        for function in loops.functions(module).values():
            schedule = loops.Schedule(function)
            for stage in schedule.stages:
                schedule.vectorize([loop for loop in stage.loops if not loop.is_reduction][-1])
            module = loops.replace(module, schedule.function)
        return module

    x, w = floats(1, 3, 6, 7), floats(4, 3, 3, 3)
    main = graph(lambda image: ops.split(ops.relu(ops.conv2d(image, w)), 2, 1), x.shape)
    model = onefold.compile(main, pipeline=[*passes.default_pipeline(), "FuseTIR", vectorize_all])
    assert all(kernel["schedule"].startswith("by hand") for kernel in model.explain()["kernels"])
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    assert_close(np.concatenate(model(x), 1), np.maximum(np.einsum("nchwij,ocij->nohw", windows, w), 0))


def test_size_arguments_follow_a_function_that_is_inlined():
    flat = after(ir.Module(graph(lambda x: ops.exp(ops.reshape(x, [3 * N])), [N, 3])), "LegalizeOps").main
    callee = ir.declare("flat", [flat.params[0].type], flat.result.type)
    module = ir.Module({"flat": flat, "main": graph(lambda x: callee(x), ["m", 3])})
    x = floats(5, 3)
    assert_close(onefold.compile(module)(x)[0], np.exp(x).ravel())


def test_patterns_match_calls_of_loop_functions():
    call = after(layer(), "LegalizeOps").main.result
    assert pattern.call_function("exp", pattern.call_function("add_1")).match(call)
    assert not pattern.call_function("relu").match(call)


def outer_sum(rows, columns):
    return ir.Module(graph(lambda a, b: ops.sum(a + b, 1), [rows, 1], [1, columns]))


def is_narrow(module):
    return [bool(function.attrs.get("int32_indices")) for function in loops.functions(module).values()]


def test_narrowing_needs_a_proof():
    def narrowed(rows, columns):
        return is_narrow(after(outer_sum(rows, columns), "FuseOps", "NarrowIndexToInt32"))

    assert narrowed(2**31 - 1, 1) == [True]
    assert narrowed(2**16, 2**15) == [False]
    assert narrowed(N, 3) == [False]


@pytest.mark.parametrize(("name", "rows"), [("NarrowIndexToInt32", 37), ("ForceNarrowIndexToInt32", N)])
def test_narrowing_reaches_llvm(name, rows, tmp_path):
    wide = after(ir.Module(graph(lambda x: ops.transpose(ops.sin(x)), [rows, 50])), "FuseOps")
    narrow = after(wide, name)
    offsets = re.compile(r"getelementptr float, ptr \S+, (?:<\d+ x )?(i\d+)>? %")
    assert set(offsets.findall(kernel_files(wide, tmp_path / "wide", ".ll"))) == {"i64"}
    assert set(offsets.findall(kernel_files(narrow, tmp_path / "narrow", ".ll"))) == {"i32"}
    x = floats(37, 50)
    assert_close(onefold.compile(narrow)(x)[0], np.sin(x).T)


@pytest.mark.parametrize("is_plain_call", [False, True])
def test_forced_narrowing_checks_the_sizes_on_entry(is_plain_call):
    module = after(outer_sum(N, "m"), "FuseOps", "ForceNarrowIndexToInt32")
    assert is_narrow(module) == [True]
    if is_plain_call:
        (function,) = loops.functions(module).values()
        module = ir.Function(function.params, function(*function.params))
    model = onefold.compile(module)
    a, b = floats(5, 1), floats(1, 33)
    assert_close(model(a, b)[0], (a + b).sum(1))
    with pytest.raises(InvalidInput, match="32-bit indices reach 2147483647 elements"):
        model(floats(2**16, 1), floats(1, 2**15))


def test_forced_narrowing_refuses_what_can_never_fit():
    with pytest.raises(InvalidModel, match=r"'fused_add_sum': .* has 2147483648"):
        after(outer_sum(2**16, 2**15), "FuseOps", "ForceNarrowIndexToInt32")


def test_the_guide(capsys):
    guide = (Path(__file__).parents[2] / "docs" / "loops.md").read_text()
    exec("".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), {})
    (printed,) = re.findall(r"```text\n(.*?)```", guide, re.DOTALL)
    assert capsys.readouterr().out.strip() == printed.strip()
