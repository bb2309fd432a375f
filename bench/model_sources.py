"""Writes one ONNX file: a download, or an export from PyTorch. Heavy packages are imported on use."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import model_inputs

Exporter = Literal["dynamo", "torchscript"]

# The symbolic axes of every input, counted from the end if negative.
Axes = Mapping[int, str]
BATCH: Axes = {0: "batch"}
BATCH_AND_SEQUENCE: Axes = {0: "batch", 1: "sequence"}
BATCH_AND_AREA: Axes = {0: "batch", -2: "height", -1: "width"}


def download(repository: str, file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


def export_timm(name: str, exporter: Exporter, path: Path) -> None:
    import timm

    _export(timm.create_model(name, pretrained=True), model_inputs.pictures(2), ["logits"], exporter, path)


def export_seeded_timm(architecture: str, exporter: Exporter, path: Path) -> None:
    import timm
    import torch

    torch.manual_seed(0)
    network = timm.create_model(architecture, pretrained=False)
    _imitate_training(network)
    _export(network, model_inputs.pictures(2), ["logits"], exporter, path)


def export_vit(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModelForImageClassification

    network = AutoModelForImageClassification.from_pretrained(repository)
    _export(network, model_inputs.pictures(2), ["logits"], exporter, path)


def export_bert(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModel

    network = AutoModel.from_pretrained(repository)
    outputs = ["last_hidden_state", "pooler_output"]
    _export(network, model_inputs.bert_sentences(3, 24), outputs, exporter, path, BATCH_AND_SEQUENCE)


def export_gpt2(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(repository, use_cache=False)
    _export(network, model_inputs.gpt2_prompts(3, 24), ["logits"], exporter, path, BATCH_AND_SEQUENCE)


def export_whisper_encoder(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModel

    network = AutoModel.from_pretrained(repository).get_encoder()
    _export(network, model_inputs.log_mel_spectrograms(2), ["last_hidden_state"], exporter, path)


def export_text_classifier(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModelForSequenceClassification

    network = AutoModelForSequenceClassification.from_pretrained(repository)
    has_segments = hasattr(network.config, "type_vocab_size")
    example = model_inputs.sentence_pairs if has_segments else model_inputs.unsegmented_sentences
    _export(network, example(3, 24), ["logits"], exporter, path, BATCH_AND_SEQUENCE)


def export_text_encoder(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModel

    network = AutoModel.from_pretrained(repository)
    encoder = network.get_encoder() if network.config.is_encoder_decoder else network
    example = model_inputs.unsegmented_sentences(3, 24)
    _export(encoder, example, ["last_hidden_state"], exporter, path, BATCH_AND_SEQUENCE)


def export_dinov2(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModel

    outputs = ["last_hidden_state", "pooler_output"]
    example = model_inputs.pictures(2, 56, 84)
    _export(AutoModel.from_pretrained(repository), example, outputs, exporter, path, BATCH_AND_AREA)


def export_detr(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModelForObjectDetection

    network = AutoModelForObjectDetection.from_pretrained(repository)
    example = model_inputs.padded_pictures(2, 64, 96)
    _export(network, example, ["logits", "pred_boxes"], exporter, path, BATCH_AND_AREA)


def export_wav2vec2(repository: str, exporter: Exporter, path: Path) -> None:
    from transformers import AutoModelForCTC

    network = AutoModelForCTC.from_pretrained(repository)
    _export(network, model_inputs.waveforms(2, 4000), ["logits"], exporter, path, BATCH_AND_SEQUENCE)


def export_seeded_lstm(exporter: Exporter, path: Path) -> None:
    import model_networks

    example = model_inputs.token_ids(1, 24)
    _export(model_networks.tagger(), example, ["logits"], exporter, path, BATCH_AND_SEQUENCE)


def export_seeded_unet(exporter: Exporter, path: Path) -> None:
    import model_networks

    network = model_networks.unet()
    _imitate_training(network, 64)
    _export(network, model_inputs.pictures(2, 70, 90), ["logits"], exporter, path, BATCH_AND_AREA)


def export_seeded_detector(exporter: Exporter, path: Path) -> None:
    import model_networks

    network = model_networks.detector()
    _imitate_training(network.model.backbone, 128)
    outputs = ["boxes", "scores", "labels"]
    _export(network, model_inputs.photograph(120, 160), outputs, exporter, path, {1: "height", 2: "width"})


def _imitate_training(network: Any, side: int = 224) -> None:
    """Replaces the ones and zeros of a fresh network, which would hide mistakes and invite folding."""
    import torch

    with torch.no_grad():
        for name, parameter in network.named_parameters():
            if parameter.ndim > 1:
                parameter.normal_(0, parameter[0].numel() ** -0.5)
            elif name.endswith("gamma"):  # ConvNeXt's layer scale
                parameter.uniform_(0.1, 0.5)
            elif name.endswith("bias"):
                parameter.normal_(0.2, 0.2)
            else:
                parameter.uniform_(0.4, 1.0)
        # Measured statistics keep every layer's activations near unit scale.
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        network.train()(torch.from_numpy(model_inputs.pictures(8, side, side, seed=1)["pixel_values"]))


def _export(
    network: Any,
    example: model_inputs.Inputs,
    output_names: Sequence[str],
    exporter: Exporter,
    path: Path,
    dynamic_axes: Axes = BATCH,
) -> None:
    """Exports with the exporter's defaults."""
    import torch

    input_names = list(example)

    class ByPosition(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = network

        def forward(self, *tensors: Any) -> Any:
            result = self.model(tensors[0], **dict(zip(input_names[1:], tensors[1:], strict=True)))
            return result if torch.is_tensor(result) else tuple(result[name] for name in output_names)

    axes = {name: {i % x.ndim: size for i, size in dynamic_axes.items()} for name, x in example.items()}
    options: dict[str, Any]
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes.values()),), "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": axes}
    torch.onnx.export(
        ByPosition().eval(),
        tuple(torch.from_numpy(array) for array in example.values()),
        str(path),
        input_names=input_names,
        output_names=list(output_names),
        **options,
    )
