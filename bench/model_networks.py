"""Common architectures for which we use no published weights. Each is seeded."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from model_inputs import BERT_WORDS


class _Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(BERT_WORDS.stop, 100)
        self.layers = nn.LSTM(100, 128, num_layers=2, bidirectional=True, batch_first=True)
        self.tags = nn.Linear(256, 17)

    def forward(self, ids: torch.Tensor) -> Any:
        return self.tags(self.layers(self.words(ids))[0])


def tagger() -> nn.Module:
    """Two bidirectional LSTM layers between an embedding and a classifier of each token."""
    torch.manual_seed(0)
    return _Tagger()


def _two_convolutions(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class _UNet(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.first = _two_convolutions(3, widths[0])
        self.down = nn.ModuleList(_two_convolutions(narrow, wide) for narrow, wide in steps)
        self.grow = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in reversed(steps))
        self.up = nn.ModuleList(_two_convolutions(wide, narrow) for narrow, wide in reversed(steps))
        self.last = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: torch.Tensor) -> Any:
        maps = [self.first(x)]
        for block in self.down:
            maps.append(block(functional.max_pool2d(maps[-1], 2)))
        x = maps.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            x, skip = grow(x), maps.pop()
            x = functional.pad(x, [0, skip.shape[3] - x.shape[3], 0, skip.shape[2] - x.shape[2]])
            x = block(torch.cat([skip, x], 1))
        return self.last(x)


def unet() -> nn.Module:
    """Five levels, which pad where a size is odd."""
    torch.manual_seed(0)
    return _UNet([32, 64, 128, 256, 512])


class _OnePicture(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, picture: torch.Tensor) -> Any:
        return self.model([picture])[0]


def detector() -> Any:
    """torchvision's Faster R-CNN on MobileNetV3, with its resizing, proposals and final suppression."""
    from torchvision.models import detection

    torch.manual_seed(0)
    model = detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights=None,
        weights_backbone=None,
        num_classes=5,
        min_size=160,
        max_size=256,
        rpn_post_nms_top_n_test=30,
    )
    # A fresh network scores every box alike, which would leave their order to rounding.
    for scorer in (model.rpn.head.cls_logits, model.roi_heads.box_predictor.cls_score):
        nn.init.normal_(scorer.weight, std=0.3)
    return _OnePicture(model)
