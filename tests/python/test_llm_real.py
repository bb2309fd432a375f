"""Language models against transformers, ONNX Runtime and llama.cpp."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from onefold import llm
from tiny_language_models import CONFIGS, TEXT, write_folder

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
import language_model_files as files
import perplexity

pytestmark = pytest.mark.full
PROMPT = "The history of the printing press begins"


def require_llama_cpp():
    try:
        files.llama_cpp("llama-perplexity")
    except FileNotFoundError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", [files.SMOLLM, "openai-community/gpt2"])
def test_64_greedy_tokens(name):
    import torch
    import transformers

    generation = llm.load(name).generate(PROMPT, max_tokens=64)
    text = "".join(generation)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompt = tokenizer(PROMPT, return_tensors="pt")
    wanted = network.generate(**prompt, max_new_tokens=64, do_sample=False)[
        0, prompt.input_ids.shape[1] :
    ].tolist()
    assert len(wanted) == 64
    assert (generation.tokens, text) == (wanted, tokenizer.decode(wanted))


def test_the_chat_template():
    import transformers

    messages = [{"role": "user", "content": TEXT}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(files.SMOLLM)
    wanted = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert llm.load(files.SMOLLM).generate(messages).prompt_tokens == wanted


@pytest.mark.parametrize("family", CONFIGS)
def test_seeded_families(tmp_path, family):
    import torch
    import transformers

    tokens = np.random.default_rng(0).integers(2, 290, 300)
    network = transformers.AutoModelForCausalLM.from_pretrained(
        write_folder(tmp_path / "ours", CONFIGS[family])
    )
    network.save_pretrained(tmp_path / "theirs")
    with torch.no_grad():
        wanted = network(torch.from_numpy(tokens[None])).logits[0].numpy()
    for folder in ("ours", "theirs"):
        np.testing.assert_allclose(llm.load(tmp_path / folder).logits(tokens), wanted, atol=5e-4)


@pytest.mark.parametrize("family", ["llama3", "gpt2"])
def test_decoders_that_torch_exports(tmp_path, family):
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(
        write_folder(tmp_path, CONFIGS[family])
    ).eval()
    caches = [f"{layer}.{kind}" for layer in range(2) for kind in ("key", "value")]

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, ids, mask, positions, *past):
            cache = transformers.DynamicCache()
            for layer in range(2):
                cache.update(*past[2 * layer : 2 * layer + 2], layer)
            result = self.network(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
            return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    axes = {"input_ids": {1: "sequence"}, "attention_mask": {1: "total"}, "position_ids": {1: "sequence"}}
    axes |= {f"past_key_values.{name}": {2: "past_sequence"} for name in caches}
    example = [torch.ones(2, 3).long(), torch.ones(2, 8).long(), torch.arange(5, 8).repeat(2, 1)]
    example += [torch.ones(2, 2, 5, 16 if family == "gpt2" else 8) for _ in caches]
    torch.onnx.export(
        Step().eval(),
        tuple(example),
        tmp_path / "model.onnx",
        input_names=list(axes),
        output_names=["logits", *(f"present.{name}" for name in caches)],
        dynamic_axes={name: {0: "batch"} | sizes for name, sizes in axes.items()},
        dynamo=False,
    )
    tokens = np.random.default_rng(0).integers(2, 290, 300)
    model = llm.load(tmp_path / "model.onnx")
    with torch.no_grad():
        wanted = network(torch.from_numpy(tokens[None])).logits[0].numpy()
    np.testing.assert_allclose(model.logits(tokens), wanted, atol=5e-4)
    assert sum("in place" in kernel["schedule"] for kernel in model.compiled.explain()["kernels"]) == 2 * 3


def test_a_folder_of_onnxruntime_genai():
    genai = pytest.importorskip("onnxruntime_genai")
    folder = files.genai_folder("smollm2-135m")
    generation = llm.load(folder).generate(PROMPT, max_tokens=24)
    list(generation)
    model = genai.Model(str(folder))
    peer = genai.Generator(model, genai.GeneratorParams(model))
    # With int8 activations, near ties may go either way.
    for given, chosen in zip(
        [generation.prompt_tokens, *np.c_[generation.tokens]], generation.tokens, strict=False
    ):
        peer.append_tokens(np.array(given, np.int32))
        logits = peer.get_logits().ravel()
        assert logits[chosen] > logits.max() - 0.5


@pytest.mark.filterwarnings("ignore:.*become int8")
@pytest.mark.parametrize("kind", ["Q4_0", "Q4_K_M"])
def test_gguf_files_of_llama_cpp(kind):
    require_llama_cpp()
    path = files.gguf_file("smollm2-135m", kind)
    model = llm.load(path)
    command = [files.llama_cpp("llama-tokenize"), "-m", path, "-p", TEXT, "--ids", "--log-disable"]
    assert str(model.encode(TEXT)) == subprocess.check_output(command, text=True).strip()
    text = (Path(np.__file__).parent / "_core" / "fromnumeric.py").read_text()[:5000]
    assert perplexity.of_onefold(model, text) == pytest.approx(perplexity.of_llama_cpp(path, text), rel=0.02)


def test_int4_is_as_good_as_q4_0_at_the_same_size():
    require_llama_cpp()
    if shutil.which("bible") is None:
        pytest.skip("the text comes from Debian's bible-kjv")
    text, path = perplexity.public_domain_text(), files.gguf_file("smollm2-135m")
    # At this model's width, Q4_0 gives the output table 8 bits.
    model = llm.load(files.SMOLLM, quantize="int4", config={"QuantizeWeights.output_bits": 8})
    assert model.compiled.explain()["weight_bytes"] <= 1.0001 * perplexity.weight_bytes_of(path)
    assert perplexity.of_onefold(model, text) <= 1.01 * perplexity.of_llama_cpp(path, text)
