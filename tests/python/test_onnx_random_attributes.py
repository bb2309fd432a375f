"""Single operators with seeded random attributes, on constant and on symbolic sizes, against ONNX Runtime."""

import random

import pytest

from onnx_text import assert_agrees, build, f32, parse, seeded

TRIALS = 25


def each(draw, count, low, high):
    return [draw.randint(low, high) for _ in range(count)]


def window(draw, shape):
    """The window fits the data, and no padding is as wide as the window."""
    size = [draw.randint(1, min(3, (length + 1) // 2)) for length in shape[2:]]
    pads = [draw.randrange(extent) for extent in size * 2]
    steps = f"strides={each(draw, len(size), 1, 3)}, dilations={each(draw, len(size), 1, 2)}"
    return size, f"kernel_shape={size}, {steps}, pads={pads}"


def conv(draw, shape):
    size, attributes = window(draw, shape)
    groups = draw.choice([1, shape[1]])
    outputs = groups * draw.randint(1, 3)
    constants = {"w": seeded(outputs, shape[1] // groups, *size), "b": seeded(outputs)}
    return f"Conv<{attributes}, group={groups}>(x, w, b)", constants


def conv_transpose(draw, shape):
    size, attributes = window(draw, shape)
    groups = draw.choice([1, shape[1]])
    constants = {"w": seeded(shape[1], 2, *size), "b": seeded(2 * groups)}
    return f"ConvTranspose<{attributes}, group={groups}>(x, w, b)", constants


def pool(draw, shape):
    attributes = f"{window(draw, shape)[1]}, ceil_mode={draw.randint(0, 1)}"
    average = f"AveragePool<{attributes}, count_include_pad={draw.randint(0, 1)}>(x)"
    return draw.choice([average, f"MaxPool<{attributes}>(x)"]), {}


def strided_slice(draw, shape):
    axes = draw.sample(range(-len(shape), 0), 2)
    steps = [draw.choice([-3, -1, 1, 2]) for _ in axes]
    constants = {"starts": each(draw, 2, -9, 9), "ends": each(draw, 2, -9, 9), "axes": axes, "steps": steps}
    return "Slice(x, starts, ends, axes, steps)", constants


def pad(draw, shape):
    mode = draw.choice(["constant", "edge", "reflect", "wrap"])
    least = -1 if mode == "constant" else 0
    pads = [draw.randint(least, length - 1) if length > 2 else 0 for length in shape * 2]
    return f'Pad<mode="{mode}">(x, pads)', {"pads": pads}


def resize(draw, shape):
    mode = draw.choice(["nearest", "linear"])
    coordinates = draw.choice(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
    rounding = draw.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    attributes = f'mode="{mode}", coordinate_transformation_mode="{coordinates}", nearest_mode="{rounding}"'
    # These keep the coordinates exact in float32, in which ONNX Runtime computes them.
    scales = [1, 1] + [draw.choice([0.5, 2, 4]) for _ in shape[2:]]
    if mode == "nearest" and coordinates == "align_corners":
        attributes = 'mode="nearest"'
    return f"Resize<{attributes}>(x, , scales)", {"scales": f32(scales)}


def reduction(draw, shape):
    name = draw.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare"])
    axes = draw.sample(range(len(shape)), draw.randint(1, 2))
    return f"Reduce{name}<keepdims={draw.randint(0, 1)}>(x, axes)", {"axes": axes}


MAKERS = [conv, conv_transpose, pool, strided_slice, pad, resize, reduction]


@pytest.mark.parametrize("make", MAKERS)
def test_random_attributes(make):
    for trial in range(TRIALS):
        draw = random.Random(trial)
        shape = each(draw, 2, 1, 3) + each(draw, draw.randint(2, 3), 4, 9)
        node, constants = make(draw, shape)
        declared = [draw.choice([str(size), f"size{axis}"]) for axis, size in enumerate(shape)]
        graph = f"(float[{','.join(declared)}] x) => (y) {{ y = {node} }}"
        print(trial, shape, graph)
        model = parse(graph, 19, **constants)
        assert_agrees(model, build(model, opt_level=draw.choice([0, 3])), {"x": seeded(*shape)})
