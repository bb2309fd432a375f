"""From a seed to a case."""

import numpy as np

import onefold

from . import arithmetic, idioms, lines, views, windows
from .builder import Builder, Rejected
from .case import Case

# The weight of each step in a graph over images, in one over sequences, and in one over any tensors.
STEPS = {
    arithmetic.unary: (8, 5, 6),
    arithmetic.binary: (12, 10, 10),
    arithmetic.select: (1, 1, 3),
    arithmetic.cast: (1, 1, 4),
    arithmetic.reduce: (2, 3, 6),
    arithmetic.find_extreme: (0, 0, 2),
    arithmetic.softmax: (1, 2, 2),
    arithmetic.normalise: (4, 3, 1),
    arithmetic.matmul: (1, 12, 4),
    views.reshape: (2, 4, 6),
    views.change_rank: (1, 1, 3),
    views.transpose: (2, 4, 6),
    views.slice_: (2, 2, 5),
    views.concat: (4, 2, 4),
    views.split: (1, 2, 2),
    views.pad: (3, 1, 3),
    views.gather: (1, 1, 3),
    views.expand: (1, 1, 3),
    views.rearrange: (2, 1, 1),
    lines.scatter_elements: (1, 1, 2),
    lines.scatter_nd: (1, 1, 2),
    lines.cum_sum: (1, 1, 3),
    windows.conv: (24, 1, 2),
    windows.transposed_conv: (4, 0, 1),
    windows.pool: (7, 1, 2),
    windows.unpool: (1, 0, 0),
    windows.roi_align: (1, 0, 0),
    windows.resize: (1, 0, 0),
    idioms.gelu: (1, 2, 1),
    idioms.layer_norm: (1, 4, 1),
    idioms.softmax: (0, 1, 1),
    idioms.attention: (0, 8, 1),
}
TARGETS = ["x86-64-v2", "x86-64-v3", "x86-64-v4", "host"]
ATTEMPTS_PER_STEP = 10


def image_shape(g):
    count = g.choice([1, 2, 2, 2, 2, 2, 3])
    return [g.free_size(2), windows.channels(g), *(g.free_size([40, 18, 6][count - 1]) for _ in range(count))]


def sequence_shape(g):
    batch = [g.free_size(3) for _ in range(g.choice([0, 1, 1, 1, 2]))]
    return [*batch, g.free_size(g.choice([8, 40, 80])), windows.channels(g)]


def any_shape(g):
    return [g.free_size(g.choice([3, 9, 9, 40])) for _ in range(g.randint(1, 4))]


def attempt(g, step):
    nodes, values = len(g.nodes), len(g.values)
    try:
        step(g)
    except Rejected:
        del g.nodes[nodes:], g.values[values:]
        return False
    return True


def runnable_targets():
    identity = onefold.ir.from_onnx(Case([], [Builder(0).input([1])]).model())
    targets = []
    for target in TARGETS:
        try:
            onefold.compile(identity, target=target, threads=1)
        except onefold.Unsupported:
            continue
        targets.append(target)
    return targets


def generate(seed, targets):
    g = Builder(seed)
    theme = g.randrange(3)
    shape_of = [image_shape, sequence_shape, any_shape][theme]
    weights = [row[theme] for row in STEPS.values()]
    while not g.nodes:
        attempt(g, lambda g: g.values.append(g.input(shape_of(g), np.float32)))
        for _ in range(g.randint(2, 10)):
            any(attempt(g, g.choices(list(STEPS), weights)[0]) for _ in range(ATTEMPTS_PER_STEP))
    read = {value for node in g.nodes for value in node.inputs}
    made = [value for node in g.nodes for value in node.outputs]
    return Case(g.nodes, [value for value in made if value not in read or g.chance(0.05)], g.choice(targets))
