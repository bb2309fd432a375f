"""Fetches or exports the models of the speed suite into a cache folder, and lists their inputs.

The folder is $ONEFOLD_MODELS_DIR, else ~/.cache/onefold-models. Models already there are skipped.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import model_inputs
import model_sources
from model_inputs import Inputs
from model_sources import Exporter


@dataclass(frozen=True)
class Model:
    title: str
    source: str  # Where the weights and the graph come from, in words.
    write: Callable[[Path], None]


@dataclass(frozen=True)
class Case:
    model: str
    label: str
    inputs: Callable[[], Inputs]


def _published(title: str, repository: str, file: str) -> Model:
    return Model(title, f"{repository}, published file", partial(model_sources.download, repository, file))


def _exported(
    title: str, export: Callable[[str, Exporter, Path], None], name: str, exporter: Exporter = "dynamo"
) -> Model:
    return Model(title, f"{name}, {exporter} export", partial(export, name, exporter))


def _seeded(title: str, architecture: str, exporter: Exporter = "dynamo") -> Model:
    source = f"timm's {architecture} with seeded weights, {exporter} export"
    return Model(title, source, partial(model_sources.export_seeded_timm, architecture, exporter))


_RESNET18 = ("ResNet-18", model_sources.export_timm, "hf-hub:timm/resnet18.a1_in1k")
_BERT = ("BERT-base", model_sources.export_bert, "google-bert/bert-base-uncased")
_GPT2 = ("GPT-2", model_sources.export_gpt2, "openai-community/gpt2")

MODELS = {
    "resnet18": _exported(*_RESNET18),
    "resnet50": _exported("ResNet-50", model_sources.export_timm, "hf-hub:timm/resnet50.a1_in1k"),
    "mobilenetv2": _seeded("MobileNetV2", "mobilenetv2_100", "torchscript"),
    "efficientnet-b0": _seeded("EfficientNet-B0", "efficientnet_b0"),
    "convnext-t": _seeded("ConvNeXt-T", "convnext_tiny"),
    "vit-b16": _exported("ViT-B/16", model_sources.export_vit, "google/vit-base-patch16-224"),
    "minilm": _published("MiniLM-L6", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "bert": _exported(*_BERT),
    "gpt2": _exported(*_GPT2),
    "whisper-encoder": _exported(
        "Whisper-tiny encoder", model_sources.export_whisper_encoder, "openai/whisper-tiny", "torchscript"
    ),
    "piper": _published(
        "Piper", "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    # The other exporter's spelling of the same networks: checked, but not timed.
    "resnet18-torchscript": _exported(*_RESNET18, "torchscript"),
    "bert-torchscript": _exported(*_BERT, "torchscript"),
    "gpt2-torchscript": _exported(*_GPT2, "torchscript"),
}

HEADLINE_MODELS = ("resnet18", "resnet50", "mobilenetv2", "vit-b16", "minilm", "bert", "gpt2")


def _picture_cases(model: str, *batches: int) -> list[Case]:
    return [Case(model, f"{batch}x3x224x224", partial(model_inputs.pictures, batch)) for batch in batches]


def _text_cases(model: str, make: Callable[[int, int], Inputs], *sizes: tuple[int, int]) -> list[Case]:
    return [Case(model, f"{batch}x{length}", partial(make, batch, length)) for batch, length in sizes]


SPEED_CASES = (
    *_picture_cases("resnet18", 1),
    *_picture_cases("resnet50", 1, 8),
    *_picture_cases("mobilenetv2", 1),
    *_picture_cases("efficientnet-b0", 1),
    *_picture_cases("convnext-t", 1),
    *_picture_cases("vit-b16", 1),
    *_text_cases("minilm", model_inputs.bert_sentences, (1, 16), (1, 128), (32, 64)),
    *_text_cases("bert", model_inputs.bert_sentences, (1, 128)),
    *_text_cases("gpt2", model_inputs.gpt2_prompts, (1, 128)),
    Case("whisper-encoder", "30 s", partial(model_inputs.log_mel_spectrograms, 1)),
    Case("piper", "50 phonemes", partial(model_inputs.piper_sentence, 50)),
)

# Odd sizes and padded batches, which reach the tails that the timed sizes miss.
CORRECTNESS_CASES = (
    *_picture_cases("resnet18", 3),
    *_picture_cases("mobilenetv2", 3),
    *_picture_cases("efficientnet-b0", 3),
    *_picture_cases("convnext-t", 2),
    *_picture_cases("vit-b16", 2),
    *_text_cases("minilm", model_inputs.bert_sentences, (1, 1), (3, 37)),
    *_text_cases("bert", model_inputs.bert_sentences, (1, 2), (3, 37)),
    *_text_cases("gpt2", model_inputs.gpt2_prompts, (1, 1), (3, 37)),
    Case("whisper-encoder", "2 x 30 s", partial(model_inputs.log_mel_spectrograms, 2)),
    *_picture_cases("resnet18-torchscript", 1, 3),
    *_text_cases("bert-torchscript", model_inputs.bert_sentences, (1, 128), (3, 37)),
    *_text_cases("gpt2-torchscript", model_inputs.gpt2_prompts, (1, 128), (3, 37)),
)


def cache_folder() -> Path:
    return Path(os.environ.get("ONEFOLD_MODELS_DIR") or Path.home() / ".cache" / "onefold-models")


def fetch(name: str) -> Path:
    """Returns the model's ONNX file, making it first if the cache lacks it."""
    model = MODELS[name]
    path = cache_folder() / name / "model.onnx"
    if path.exists():
        return path
    print(f"Fetching {name} ({model.source})", file=sys.stderr)
    cache_folder().mkdir(parents=True, exist_ok=True)
    # Renaming a folder publishes the graph and its external data in one step.
    with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=cache_folder()) as scratch:
        staged = Path(scratch) / name
        staged.mkdir()
        model.write(staged / path.name)
        try:
            staged.rename(path.parent)
        except OSError:
            if not path.exists():  # Otherwise another process finished first.
                raise
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"any of {', '.join(MODELS)}; default all")
    names = parser.parse_args().names or list(MODELS)
    if unknown := [name for name in names if name not in MODELS]:
        parser.error(f"unknown model {', '.join(unknown)}; choose from {', '.join(MODELS)}")
    status = 0
    for name in names:
        try:
            print(f"{name}\t{fetch(name)}", flush=True)
        except Exception as error:  # The hub and the exporters have no common error class.
            print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
