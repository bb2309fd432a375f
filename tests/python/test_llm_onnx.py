"""ONNX decoders with past and present tensors, against ONNX Runtime on the whole text at once."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest

import onefold
from onefold import llm
from tiny_language_models import CONFIGS, write_folder

TOKENS = np.random.default_rng(0).integers(2, 290, 300).tolist()
CACHE = 'float[batch_size, 2, past_sequence_length, 16] "past_key_values.0.{}"'
PORTS = f"""(int64[batch_size, sequence_length] input_ids, int64[batch_size, total] attention_mask,
    {CACHE.format("key")}, {CACHE.format("value")} MORE)
    => (float[?, ?, ?] logits, float[?, ?, ?, ?] "present.0.key", float[?, ?, ?, ?] "present.0.value")"""
PROJECTIONS = "q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)"

# As torch.onnx spells attention out for Optimum.
SPELLED_OUT = f"""
    words = Gather(table, input_ids)  places = Gather(positions, position_ids)  x = Add(words, places)
    {PROJECTIONS}
    split = Constant<value_ints=[0, 0, -1, 16]>()  joined = Constant<value_ints=[0, 0, 64]>()
    q4 = Reshape(q, split)  k4 = Reshape(k, split)  v4 = Reshape(v, split)
    qh = Transpose<perm=[0, 2, 1, 3]>(q4)  kh = Transpose<perm=[0, 2, 1, 3]>(k4)
    vh = Transpose<perm=[0, 2, 1, 3]>(v4)
    "present.0.key" = Concat<axis=-2>("past_key_values.0.key", kh)
    "present.0.value" = Concat<axis=-2>("past_key_values.0.value", vh)
    two = Constant<value_ints=[2]>()  twice = Constant<value_ints=[1, 1, 2, 1, 1]>()
    merged = Constant<value_ints=[0, 4, -1, 16]>()
    k5 = Unsqueeze("present.0.key", two)  k6 = Expand(k5, twice)  keys = Reshape(k6, merged)
    v5 = Unsqueeze("present.0.value", two)  v6 = Expand(v5, twice)  values = Reshape(v6, merged)
    zero = Constant<value_int=0>()  one = Constant<value_int=1>()
    sizes = Shape(attention_mask)  total = Gather(sizes, one)  key = Range(zero, total, one)
    axes = Constant<value_ints=[1, 3]>()  query = Unsqueeze(position_ids, axes)
    causal = LessOrEqual(key, query)
    middle = Constant<value_ints=[1, 2]>()  wide = Unsqueeze(attention_mask, middle)  real = Cast<to=9>(wide)
    keep = And(causal, real)  open = Constant<value_float=0.0>()  shut = Constant<value_float=-3e38>()
    mask = Where(keep, open, shut)
    kt = Transpose<perm=[0, 1, 3, 2]>(keys)  products = MatMul(qh, kt)
    scale = Constant<value_float=0.25>()  scaled = Mul(products, scale)  scores = Add(scaled, mask)
    weights = Softmax<axis=-1>(scores)  mixed = MatMul(weights, values)
    back = Transpose<perm=[0, 2, 1, 3]>(mixed)  y = Reshape(back, joined)  logits = MatMul(y, head)
"""
# As onnxruntime-genai's builder writes it.
GROUPED = f"""
    x = Gather(table, input_ids)  {PROJECTIONS}
    one = Constant<value_ints=[1]>()  counts = ReduceSum<keepdims=0>(attention_mask, one)
    last = Sub(counts, one)
    lengths = Cast<to=6>(last)
    axis = Constant<value_int=1>()  sizes = Shape(attention_mask)  size = Gather(sizes, axis)
    total = Cast<to=6>(size)
    cosines = Cos(angles)  sines = Sin(angles)
    y, "present.0.key", "present.0.value" =
      com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(
        q, k, v, "past_key_values.0.key", "past_key_values.0.value", lengths, total, cosines, sines)
    logits = MatMul(y, head)
"""
# As Optimum merges the decoder of the first run with that of the others.
OUTPUTS = 'logits, "present.0.key", "present.0.value"'
BRANCH = "(float[?, ?, ?] Ll, float[?, ?, ?, ?] Lk, float[?, ?, ?, ?] Lv) {{ {} }}"
RENAMED = (
    SPELLED_OUT.replace("logits", "Ll").replace('"present.0.key"', "Lk").replace('"present.0.value"', "Lv")
)
FIRST_RUN = RENAMED.replace('"past_key_values.0.key", ', "").replace('"past_key_values.0.value", ', "")
MERGED = f"""{OUTPUTS} = If(use_cache_branch) <
    then_branch = later () => {BRANCH.format(RENAMED)},
    else_branch = first () => {BRANCH.format(FIRST_RUN)}>"""
POSITIONS = ", int64[batch_size, sequence_length] position_ids"


def write_decoder(folder, body, more_inputs=""):
    (write_folder(folder, CONFIGS["llama"]) / "model.safetensors").unlink()
    header = '<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} decoder {PORTS.replace('MORE', more_inputs)} {{ {body} }}")
    shapes = {"table": (300, 32), "positions": (320, 32), "wq": (32, 64), "wk": (32, 32), "wv": (32, 32)}
    random = np.random.default_rng(0)
    for name, shape in (shapes | {"head": (64, 300), "angles": (320, 8)}).items():
        if re.search(rf"\b{name}\b", body):
            weights = random.standard_normal(shape, np.float32) / 2
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    (folder / "onnx").mkdir()
    onnx.save(model, folder / "onnx" / "model.onnx")
    return model


def logits_in_onnxruntime(model, tokens):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ids = np.array([tokens])
    known = {
        "input_ids": ids,
        "use_cache_branch": np.array([False]),
        "attention_mask": np.ones_like(ids),
        "position_ids": np.arange(len(tokens))[None],
    }
    empty = np.zeros((1, 2, 0, 16), np.float32)
    return session.run(["logits"], {port.name: known.get(port.name, empty) for port in session.get_inputs()})[
        0
    ][0]


@pytest.mark.parametrize(
    ("body", "more_inputs"),
    [(SPELLED_OUT, POSITIONS), (MERGED, f"{POSITIONS}, bool[1] use_cache_branch"), (GROUPED, "")],
    ids=["optimum", "merged", "genai"],
)
def test_the_cache_grows_in_place(tmp_path, body, more_inputs):
    source = write_decoder(tmp_path, body, more_inputs)
    model = llm.load(tmp_path)
    np.testing.assert_allclose(model.logits(TOKENS), logits_in_onnxruntime(source, TOKENS), atol=2e-4)
    generation = model.generate(TOKENS[:61], max_tokens=8, ignore_end=True)
    list(generation)
    wanted = logits_in_onnxruntime(source, TOKENS[:61] + generation.tokens)[60:-1].argmax(-1)
    assert generation.tokens == wanted.tolist()
    kernels = model.compiled.explain()["kernels"]
    assert sum("in place" in kernel["schedule"] for kernel in kernels) == 3
    assert [kernel["result"].count("wanted") for kernel in kernels if "300]" in kernel["result"]] == [1]


def test_genai_states_the_file_and_the_sizes_and_may_give_only_the_last_logits(tmp_path):
    whole = write_decoder(tmp_path / "whole", GROUPED)
    last_row = "end = Constant<value_int=-1>()  row = Gather<axis=1>(y, end)  z = Unsqueeze(row, one)"
    pruned = write_decoder(tmp_path, GROUPED.replace("logits = MatMul(y,", f"{last_row}  logits = MatMul(z,"))
    for port in pruned.graph.input[2:]:
        port.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    onnx.save(pruned, tmp_path / "decoder.onnx")
    (tmp_path / "config.json").rename(tmp_path / "other.onnx")
    settings = {"model": {"context_length": 100, "decoder": {"filename": "decoder.onnx", "head_size": 16}}}
    (tmp_path / "genai_config.json").write_text(json.dumps(settings))
    model = llm.load(tmp_path)
    assert model.context_length == 100
    np.testing.assert_allclose(model.logits(TOKENS[:9]), logits_in_onnxruntime(whole, TOKENS[:9]), atol=2e-4)


def test_other_models_are_refused(tmp_path):
    write_decoder(tmp_path, GROUPED, ", float[3] pixels")
    path = tmp_path / "onnx" / "model.onnx"
    with pytest.raises(onefold.Unsupported, match="has the input 'pixels'"):
        llm.load(path)
    onnx.save(onnx.parser.parse_model("<ir_version: 9> g (float[1] x) => (float[1] y) { y = Relu(x) }"), path)
    with pytest.raises(onefold.Unsupported, match="is no decoder with a cache"):
        llm.load(path)
    path.write_bytes(b"\xff" * 20)
    with pytest.raises(onefold.InvalidModel, match=f"cannot read '{path}'"):
        llm.load(path)
