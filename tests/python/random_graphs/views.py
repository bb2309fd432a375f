"""Steps that only move elements."""

import math

from .builder import require
from .case import is_fixed, least

INT64_MAX = 2**63 - 1


def sizes_of(g, x, start, end):
    return g.add("Shape", x, start=start, end=end)


def reshape(g):
    x = g.pick()
    start = g.randint(0, x.rank)
    end = g.randint(start, x.rank)
    merged = x.shape[start:end]
    if all(map(is_fixed, merged)):
        count = math.prod(merged)
        factor = g.choice([n for n in range(1, max(count, 3) + 1) if count % n == 0])
        middle = g.choice([[count], [factor, count // factor]])
    else:
        middle = [-1]
    require(x.rank - len(merged) + len(middle) <= 6)
    if all(map(is_fixed, x.shape[:start] + x.shape[end:])):
        shape = g.ints(x.shape[:start] + middle + x.shape[end:])
    else:
        shape = g.add("Concat", sizes_of(g, x, 0, start), g.ints(middle), sizes_of(g, x, end, x.rank), axis=0)
    require(middle != [-1] or all(least(size) > 0 for size in x.shape[:start] + x.shape[end:]))
    g.add("Reshape", x, shape, allowzero=1)


def change_rank(g):
    x = g.pick()
    if 1 in x.shape and g.chance(0.6):
        g.add("Squeeze", x, g.ints([x.shape.index(1)]))
    elif g.chance(0.3):
        g.add(g.choice(["Flatten", "Identity"]), x)
    else:
        require(x.rank < 6)
        g.add("Unsqueeze", x, g.ints([g.randint(-x.rank - 1, x.rank)]))


def transpose(g):
    x = g.pick(lambda value: value.rank > 1)
    g.add("Transpose", x, perm=g.sample(range(x.rank), x.rank))


def slice_(g):
    x = g.pick(lambda value: value.rank > 0)
    rows = []
    for axis in g.sample(range(x.rank), g.randint(1, min(x.rank, 2))):
        size, step = least(x.shape[axis]), g.choice([1, 1, 1, 2, 3, -1, -2])
        start = g.choice([0, g.randint(-size - 1, size)] if step > 0 else [-1, g.randint(-size, size)])
        end = g.choice([INT64_MAX if step > 0 else -INT64_MAX, g.randint(-size - 1, size + 1)])
        rows.append((start, end, axis, step))
    y = g.add("Slice", x, *map(g.ints, zip(*rows, strict=True)))
    require(g.allows_zero or all(array.size for array in y.runs))


def concat(g):
    x = g.pick(lambda value: value.rank > 0)
    axis = g.axis(x) % x.rank

    def fits(y):
        others = [i for i in range(x.rank) if i != axis]
        return (y.dtype, y.rank) == (x.dtype, x.rank) and all(x.shape[i] == y.shape[i] for i in others)

    parts = [x]
    for _ in range(g.randint(1, 3)):
        shape = [*x.shape[:axis], g.free_size(g.choice([4, 20])), *x.shape[axis + 1 :]]
        parts.append(g.pick(fits) if g.chance(0.6) else g.weight(shape, x.dtype))
    g.add("Concat", *g.sample(parts, len(parts)), axis=axis)


def split(g):
    x = g.pick()
    axis, count = g.axis(x), g.randint(2, 3)
    size = x.shape[axis]
    require(least(size) >= count)
    if is_fixed(size) and g.chance(0.6):
        cuts = [0, *sorted(g.sample(range(1, size), count - 1)), size]
        g.add_many("Split", count, x, g.ints([cuts[i + 1] - cuts[i] for i in range(count)]), axis=axis)
    else:
        require(least(size) > 4 or count == 2)
        g.add_many("Split", count, x, axis=axis, num_outputs=count)


def pad(g):
    x = g.pick(lambda value: value.rank > 0 and all(array.size for array in value.runs))
    mode = g.choice(["constant", "constant", "constant", "reflect", "edge", "wrap"])
    axes = g.choice([range(x.rank), range(x.rank)[-2:], [g.axis(x) % x.rank]])
    fewest = -1 if mode == "constant" and g.chance(0.2) else 0
    widths = [
        g.randint(fewest, 2 if mode == "constant" else min(2, least(size) - 1)) if axis in axes else 0
        for axis, size in 2 * list(enumerate(x.shape))
    ]
    require(fewest == 0 or min(map(least, x.shape)) > 2)
    fill = [g.constant(g.choice([0, 1]), x.dtype)] if mode == "constant" and g.chance(0.5) else []
    g.add("Pad", x, g.ints(widths), *fill, mode=mode)


def gather(g):
    x = g.pick(lambda value: 0 < value.rank < 6)
    axis = g.axis(x)
    size = least(x.shape[axis])
    require(size > 0)
    indices = g.weight([g.free_size(5) for _ in range(g.randint(0, 2))], "int64")
    indices.runs = [(array % (2 * size) - size).reshape(array.shape)[...] for array in indices.runs]
    g.add("Gather", x, indices, axis=axis)


def expand(g):
    x = g.pick(lambda value: value.rank < 6)
    if g.chance(0.3):
        g.add("Tile", x, g.ints([g.choice([1, 1, 2, 3]) for _ in x.shape]))
        return
    shape = [g.free_size(5) if size == 1 else g.choice([1, size]) for size in [1, *x.shape]]
    shape = shape[g.randint(0, 1) :]
    g.add("Expand", x, g.ints(shape) if all(map(is_fixed, shape)) else g.add("Shape", g.input(shape)))


def rearrange(g):
    x = g.pick_float(2)
    op = g.choice(["Trilu", "DepthToSpace", "SpaceToDepth"])
    if op == "Trilu":
        g.add(op, x, g.ints(g.randint(-2, 2)), upper=g.randint(0, 1))
    else:
        g.add(op, x, blocksize=2, **({"mode": g.choice(["DCR", "CRD"])} if op == "DepthToSpace" else {}))
