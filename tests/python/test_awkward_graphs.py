"""Small graphs of kinds that are easy to get wrong and that random graphs reach only rarely."""

import numpy as np
import pytest

from onnx_text import assert_agrees, build, parse, seeded


@pytest.mark.parametrize("target", ["host", "x86-64-v2"])
@pytest.mark.parametrize(("indices", "values"), [("i", [-1, 0]), ("j", [4, 5])])
def test_rows_past_the_end_of_a_transposing_tile_look_nothing_up(target, indices, values):
    graph = f"""(float[189, 1, 1] x, int64[2] i) => (y) {{
        j = Sub(i, five)
        g = Gather <axis = 1> (x, {indices})
        r = Reshape(g, shape)
        y = Pad(r, pads)
    }}"""
    model = parse(graph, five=5, shape=[189, 1, 2], pads=[0, 2, 0, 0, 2, 0])
    followed_by_wild_ones = np.array(values + [99] * 16)[:2]
    assert_agrees(model, build(model, target=target), {"x": seeded(189, 1, 1), "i": followed_by_wild_ones})
