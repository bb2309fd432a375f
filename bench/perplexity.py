"""Perplexity of SmolLM2-135M on half the Book of Esther: Onefold's int4 beside llama.cpp's Q4_0.

The text comes from Debian's bible-kjv. As llama-perplexity does, this scores the second half of each piece of
512 tokens.
"""

import math
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import language_model_files as files
from onefold import llm

PIECE = 512


def public_domain_text() -> str:
    verses = subprocess.run(["bible", "-f", "Est1:1-5:14"], check=True, capture_output=True, text=True).stdout
    return " ".join(line.partition(" ")[2] for line in verses.splitlines())


def of_onefold(model: llm.LanguageModel, text: str) -> float:
    tokens = model.encode(text)
    losses = []
    for start in range(0, len(tokens) - PIECE + 1, PIECE):
        piece = tokens[start : start + PIECE]
        logits = model.logits(piece)[PIECE // 2 : -1]
        logits -= logits.max(-1, keepdims=True)
        chosen = logits[np.arange(len(logits)), piece[PIECE // 2 + 1 :]]
        losses.append(np.mean(np.log(np.exp(logits).sum(-1)) - chosen))
    return math.exp(np.mean(losses))


def of_llama_cpp(path: Path, text: str) -> float:
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print(text, end="", file=file, flush=True)
        command = [files.llama_cpp("llama-perplexity"), "-m", str(path), "-f", file.name, "-c", str(PIECE)]
        result = subprocess.run(
            [*command, "-b", str(PIECE), "-t", "1"], check=True, capture_output=True, text=True
        )
    return float(re.findall(r"Final estimate: PPL = ([\d.]+)", result.stdout + result.stderr)[0])


def weight_bytes_of(path: Path) -> int:
    import gguf

    return sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(path).tensors)


def main() -> None:
    text, folder, path = (
        public_domain_text(),
        files.hugging_face("smollm2-135m"),
        files.gguf_file("smollm2-135m"),
    )
    print("| Engine | Weights, MB | Perplexity |\n| --- | --- | --- |")
    print(
        f"| llama.cpp, Q4_0 | {weight_bytes_of(path) / 1e6:.1f} | {of_llama_cpp(path, text):.3f} |",
        flush=True,
    )
    for title, source, quantize in (
        ("the same file", path, None),
        ("int4", folder, "int4"),
        ("float32", folder, None),
    ):
        model = llm.load(source, quantize=quantize)
        megabytes = model.compiled.explain()["weight_bytes"] / 1e6
        print(f"| Onefold, {title} | {megabytes:.1f} | {of_onefold(model, text):.3f} |", flush=True)


if __name__ == "__main__":
    main()
