"""Steps that spell out what passes recognise. Now and then a detail differs, and they must not match."""

import math

import numpy as np

from .arithmetic import swap_last
from .builder import require
from .case import is_fixed, least


def usually(g, usual, *near_misses):
    return g.choice(near_misses) if g.chance(0.12) else usual


def number(g, value):
    return g.constant(value, np.float32)


def either_order(g, op, a, b):
    return g.add(op, *g.sample([a, b], 2))


def gelu(g):
    x = g.pick_float()
    if g.chance(0.6):
        root = usually(g, math.sqrt(2), 1.4, 2.0)
        op, factor = g.choice([("Div", root), ("Mul", 1 / root)])
        curve = g.add(usually(g, "Erf", "Tanh"), g.add(op, x, number(g, factor)))
    else:
        cube = g.add("Pow", x, number(g, usually(g, 3, 2)))
        inner = either_order(g, "Add", x, g.add("Mul", cube, number(g, usually(g, 0.044715, 0.05))))
        curve = g.add("Tanh", either_order(g, "Mul", inner, number(g, math.sqrt(2 / math.pi))))
    gate = either_order(g, "Add", curve, number(g, usually(g, 1, 1.01)))
    gated = usually(g, x, g.input(x.shape))
    first, second, third = g.sample([gate, gated, number(g, usually(g, 0.5, 0.51))], 3)
    either_order(g, "Mul", g.add("Mul", first, second), third)


def layer_norm(g):
    x = g.pick_float(1)
    require(all(array.size for array in x.runs))
    axes = g.choice([[-1], [-1], [g.axis(x)], list(range(x.rank))[-2:]])
    centred = g.add("Sub", x, g.add("ReduceMean", x, g.ints(axes))) if g.chance(0.75) else x
    base = usually(g, centred, x)
    square = g.add("Mul", base, base) if g.chance(0.4) else g.add("Pow", base, number(g, usually(g, 2, 4)))
    variance = g.add(usually(g, "ReduceMean", "ReduceSum"), square, g.ints(usually(g, axes, [g.axis(x)])))
    deviation = g.add("Sqrt", either_order(g, "Add", variance, number(g, g.choice([1e-5, 0.1]))))
    if g.chance(0.7):
        y = g.add("Div", usually(g, centred, x), deviation)
    else:
        y = either_order(g, "Mul", centred, g.add("Reciprocal", deviation))
    for op in ["Mul", "Add"][: g.randint(0, 2)]:
        y = either_order(g, op, y, g.weight(usually(g, x.shape[-1:], x.shape, [*x.shape[-2:-1], 1])))


def spelled_softmax(g, x, axis):
    shifted = g.add("Sub", x, g.add(usually(g, "ReduceMax", "ReduceMean"), x, g.ints([axis])))
    powers = g.add("Exp", shifted)
    return g.add("Div", powers, g.add("ReduceSum", powers, g.ints([usually(g, axis, g.axis(x))])))


def softmax(g):
    x = g.pick_float(1)
    require(all(array.size for array in x.runs))
    spelled_softmax(g, x, g.axis(x))


def project_heads(g, x, heads, depth):
    """From [batch, length, width] to [batch, heads, length, depth]."""
    y = g.add("MatMul", x, g.weight([x.shape[2], heads * depth], scale=x.shape[2] ** -0.5))
    if g.chance(0.5):
        y = g.add("Add", y, g.weight([heads * depth]))
    return g.add("Transpose", g.add("Reshape", y, g.ints([0, 0, heads, depth])), perm=[0, 2, 1, 3])


def attention_operands(g):
    x = g.pick_float(2)
    if x.rank == 3 and is_fixed(x.shape[2]) and all(map(least, x.shape)) and g.chance(0.6):
        heads, depth = g.randint(1, 4), g.choice([4, 8, 16, 20, 32])
        return [project_heads(g, x, heads, depth) for _ in range(3)]
    batch = [usually(g, size, 1) for size in x.shape[:-2]]
    length = g.free_size(g.choice([9, 40, 150]))
    width = g.choice([x.shape[-1], g.free_size(40)])
    return x, g.input([*batch, length, x.shape[-1]]), g.weight([*batch, length, width])


def attention(g):
    q, k, v = attention_operands(g)
    scale = max(least(q.shape[-1]), 1) ** -0.5
    place = g.choice(["scores", "scores", "divided", "both"])
    k = swap_last(g, k)
    if place == "both":
        q, k = (g.add("Mul", x, number(g, scale**0.5)) for x in (q, k))
    scores = g.add("MatMul", q, k)
    if place == "scores":
        scores = either_order(g, "Mul", scores, usually(g, number(g, scale), g.weight(scores.shape[-1:])))
    elif place == "divided":
        scores = g.add("Div", scores, number(g, 1 / scale))
    mask_shape = [g.choice([1, size]) for size in scores.shape[:-1]] + scores.shape[-1:]
    mask = g.choice([None, "added", "chosen"])
    if mask == "added":
        scores = either_order(g, usually(g, "Add", "Sub", "Mul"), scores, g.weight(mask_shape))
    elif mask == "chosen":
        scores = g.add("Where", g.weight(mask_shape, np.bool_), *g.sample([scores, number(g, -12)], 2))
    weights = g.add(usually(g, "Softmax", "LogSoftmax"), scores, axis=usually(g, -1, -2))
    y = g.add("MatMul", weights, v)
    if y.rank == 4 and g.chance(0.6):
        g.add("Reshape", g.add("Transpose", y, perm=[0, 2, 1, 3]), g.ints([0, 0, -1]))
