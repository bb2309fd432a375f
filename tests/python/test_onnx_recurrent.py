"""RNN, GRU and LSTM, on symbolic lengths and batches, against ONNX Runtime."""

import numpy as np
import pytest

import onefold
from onnx_text import assert_agrees, build, parse, random_inputs, seeded

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(op, direction, attributes="", hidden=5):
    count = 2 if direction == "bidirectional" else 1
    width = GATES[op] * 5
    state = f"float[{count},b,5]"
    ports, inputs, outputs = f"float[t,b,3] x, int32[b] lengths, {state} h", "lengths, h", "y, yh"
    if op == "LSTM":
        ports, inputs, outputs = f"{ports}, {state} c", "lengths, h, c, p", "y, yh, yc"
    node = f'{op}<hidden_size={hidden}, direction="{direction}" {attributes}>(x, w, r, bias, {inputs})'
    return parse(
        f"({ports}) => ({outputs}) {{ {outputs} = {node} }}",
        w=seeded(count, width, 3) / 2,
        r=seeded(count, width, 5) / 2,
        bias=seeded(count, 2 * width),
        p=seeded(count, 15),
    )


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize(
    ("op", "direction", "attributes"),
    [
        ("RNN", "bidirectional", ', activations=["Relu", "Softsign"]'),
        ("RNN", "forward", ", clip=0.5"),
        ("GRU", "reverse", ""),
        ("GRU", "bidirectional", ", linear_before_reset=1, clip=1.5"),
        ("LSTM", "bidirectional", ""),
        ("LSTM", "reverse", ", input_forget=1, clip=0.7"),
        (
            "LSTM",
            "forward",
            ', activations=["HardSigmoid", "Tanh", "ScaledTanh"], activation_alpha=[0.3, 1.5],'
            "activation_beta=[0.4, 0.6]",
        ),
    ],
)
def test_agrees_at_any_length(opt_level, op, direction, attributes):
    model = layer(op, direction, attributes)
    compiled = build(model, opt_level=opt_level)
    for lengths in [[1], [7, 7], [4, 9, 0, 1]]:
        inputs = random_inputs(model, t=max(lengths), b=len(lengths))
        assert_agrees(model, compiled, inputs | {"lengths": np.int32(lengths)})


def test_no_steps():
    model = layer("GRU", "bidirectional")
    y, state = build(model)(*random_inputs(model, t=0, b=3).values())
    assert (y.shape, state.shape) == ((0, 2, 3, 5), (2, 3, 5))


def test_weights_that_do_not_fit():
    with pytest.raises(onefold.InvalidModel, match="what the layer needs"):
        build(layer("LSTM", "forward", hidden=4))
