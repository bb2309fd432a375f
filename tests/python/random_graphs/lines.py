"""Steps that walk an axis in order: scatters and running sums."""

import numpy as np

from .builder import require
from .case import least

REDUCTIONS = ["none", "add", "mul", "max", "min"]


def indices_within(g, shape, sizes):
    """`sizes` broadcasts along the last axis. Indices may repeat, and may be negative."""
    require(np.min(sizes) > 0)
    indices = g.weight(shape, "int64")
    indices.runs = [array % (2 * np.asarray(sizes)) - sizes for array in indices.runs]
    return indices


def updates_for(g, x, shape):
    if g.chance(0.5) and any((value.dtype, value.shape) == (x.dtype, shape) for value in g.values):
        return g.pick(lambda value: (value.dtype, value.shape) == (x.dtype, shape))
    return g.weight(shape, x.dtype)


def scatter_elements(g):
    x = g.pick(lambda value: value.rank > 0)
    axis = g.axis(x)
    shape = [size if g.chance(0.85) else g.randint(0, least(size)) for size in x.shape]
    shape[axis] = g.choice([x.shape[axis], g.free_size(5)])
    indices = indices_within(g, shape, least(x.shape[axis]))
    g.add("ScatterElements", x, indices, updates_for(g, x, shape), axis=axis, reduction=g.choice(REDUCTIONS))


def scatter_nd(g):
    x = g.pick(lambda value: 0 < value.rank < 6)
    depth = g.randint(1, x.rank)
    places = [g.free_size(4) for _ in range(g.randint(0, 2))]
    indices = indices_within(g, [*places, depth], [least(size) for size in x.shape[:depth]])
    updates = updates_for(g, x, [*places, *x.shape[depth:]])
    g.add("ScatterND", x, indices, updates, reduction=g.choice(REDUCTIONS))


def cum_sum(g):
    x = g.pick(lambda value: value.rank > 0)
    g.add("CumSum", x, g.ints(g.axis(x)), exclusive=g.randint(0, 1), reverse=g.randint(0, 1))
