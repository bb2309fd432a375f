"""Steps that slide a window over an image: convolutions, pools and resizing."""

import math

import numpy as np

from .builder import require
from .case import is_fixed, least


def pick_image(g):
    def suits(x):
        is_image = x.dtype == np.float32 and 3 <= x.rank <= 5 and is_fixed(x.shape[1])
        return is_image and all(least(size) > 0 for size in x.shape[1:])

    return g.pick(suits)


def channels(g):
    """From 16 on, register tiles are whole and Winograd's method is considered."""
    return g.choice([g.randint(1, 8), g.randint(16, 70), g.choice([16, 32, 48, 64])])


def window(g, x):
    count = x.rank - 2
    if g.chance(0.45):
        side = g.choice([1, 3, 3])
        kernel, strides, dilations = [side] * count, [g.choice([1, 1, 1, 2])] * count, [1] * count
        pads = [g.choice([side // 2, side // 2, 0])] * (2 * count)
    else:
        kernel = [g.choice([1, 2, 3, 3, 4, 5]) for _ in range(count)]
        strides = [g.choice([1, 1, 2, 3]) for _ in range(count)]
        dilations = [g.choice([1, 1, 1, 2]) for _ in range(count)]
        pads = [g.randrange(side) for side in kernel * 2]
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}


def require_fit(x, options):
    for i, size in enumerate(x.shape[2:]):
        reach = (options["kernel_shape"][i] - 1) * options["dilations"][i] + 1
        require(least(size) + sum(options["pads"][i :: x.rank - 2]) >= reach)


def conv(g):
    x = pick_image(g)
    inputs, options = x.shape[1], window(g, x)
    require_fit(x, options)
    groups = g.choice([1, 1, 1, inputs, g.choice([n for n in range(1, inputs + 1) if inputs % n == 0])])
    if groups == inputs > 1:
        outputs = inputs * g.choice([1, 1, 1, 2])
    else:
        outputs = g.choice([inputs, math.ceil(channels(g) / groups) * groups])
    if set(options["dilations"]) == {1} and g.chance(0.1):
        del options["pads"]
        options["auto_pad"] = g.choice(["SAME_UPPER", "SAME_LOWER"])
        require(all(k >= s for k, s in zip(options["kernel_shape"], options["strides"], strict=True)))
    shape = [outputs, inputs // groups, *options["kernel_shape"]]
    bias = [g.weight([outputs])] if g.chance(0.6) else []
    g.add("Conv", x, g.weight(shape, scale=math.prod(shape[1:]) ** -0.5), *bias, group=groups, **options)


def transposed_conv(g):
    x = pick_image(g)
    inputs, options = x.shape[1], window(g, x)
    groups = g.choice([1, 1, g.choice([n for n in range(1, inputs + 1) if inputs % n == 0])])
    per_group = math.ceil(channels(g) / groups)
    options["output_padding"] = [g.randrange(stride) for stride in options["strides"]]
    weight = g.weight([inputs, per_group, *options["kernel_shape"]], scale=(inputs / groups) ** -0.5)
    bias = [g.weight([per_group * groups])] if g.chance(0.6) else []
    g.add("ConvTranspose", x, weight, *bias, group=groups, **options)


def pool(g):
    x = pick_image(g)
    op = g.choice(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"])
    if op.startswith("Global"):
        g.add(op, x)
        return
    options = window(g, x)
    require_fit(x, options)
    # A dilated window could step over the whole image, and ONNX gives that no meaning.
    require(all(least(size) >= step for size, step in zip(x.shape[2:], options["dilations"], strict=True)))
    if op == "AveragePool":
        options["count_include_pad"] = g.randint(0, 1)
    g.add(op, x, ceil_mode=int(g.chance(0.25)), **options)


def resize(g):
    x = pick_image(g)
    scales = g.constant([1, 1, *(g.choice([1, 2, 2, 4]) for _ in x.shape[2:])], np.float32)
    rule = g.choice(["half_pixel", "asymmetric"])
    g.add(
        "Resize", x, None, scales, mode=g.choice(["nearest", "linear"]), coordinate_transformation_mode=rule
    )


def unpool(g):
    """Its data are exact, since rounding could move a maximum."""
    x = pick_image(g)
    options = window(g, x) | {"dilations": [1] * (x.rank - 2)}
    require_fit(x, options)
    require(not x.disturbed)
    y, indices = g.add_many("MaxPool", 2, x, **options)
    del options["dilations"]
    g.add("MaxUnpool", y, indices, g.add("Shape", x), **options)


def roi_align(g):
    x = pick_image(g)
    require(x.rank == 4 and least(x.shape[0]) > 0)
    count = g.randint(1, 4)
    corners = np.sort(g.numbers.uniform(-2, 12, (count, 2, 2)), 1).reshape(count, 4)
    samples = g.ints(g.numbers.integers(0, least(x.shape[0]), count))
    bins = {"output_height": g.randint(1, 4), "output_width": g.randint(1, 4)}
    g.add("RoiAlign", x, g.constant(corners, np.float32), samples, sampling_ratio=g.randint(0, 2), **bins)
