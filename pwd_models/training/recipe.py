"""Choosing the network's size and the way to train it, from the options, the data and the machine."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pwd_data.anchors import PAPER_SIZES, fit_to_boxes
from pwd_data.boxes import sides
from pwd_data.dataset import Sample
from pwd_models.architecture import YOLO_SCALES, Architecture
from pwd_models.options import TrainOptions
from pwd_models.run import Imagery
from pwd_models.spw_fen.anchors import RETINANET_SIZES

_CROWN_PIXELS = 28
"""The median crown's longer side after resizing. More costs time and finds no more trees."""
_MAX_MEAN_STRETCH = 0.04
_BOXES_PER_MINUTE, _MINUTES = 130, (2, 20)


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. Exactly one of `epochs` and `minutes` is set."""

    crop: int
    """The side of a training crop, in pixels after resizing."""
    final_crop: int
    """In the refinement phase: nearer to a whole tile, which is what the modules' pooling sees in prediction."""
    batch: int
    epochs: float | None = None
    minutes: float | None = None
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = 3e-3
    pretrained_rate: float = 0.5
    """Pretrained weights learn at this share of the rate."""
    weight_decay: float = 0.02
    averaging: float = 0.1
    """The saved weights are a moving average over about this share of the steps so far."""
    target_share: float = 0.5
    """Of the crops, those cut around a tree."""
    negative_share: float = 0.3
    """Those cut around a confuser or a recent false alarm. The rest lie anywhere."""
    zoom: float = 0.3
    """The largest random change of scale, as a logarithm."""
    quarter_turns: bool = True
    recolour: bool = True
    mosaic_shrink: float = 1.0
    alignment_weight: float = 0.1


def choose(
    options: TrainOptions, samples: list[Sample], imagery: Imagery, classes: int, *, gpu: bool
) -> tuple[Architecture, Recipe]:
    """The text branch is left out here: whether its encoder can be had is found out later."""
    backbone = options.backbone or _default_backbone(options, gpu)
    scale = options.scale or _default_scale(options, samples, imagery)
    spw_fen, paper = options.family == "spw-fen", options.preset == "paper"
    tuned = not paper and backbone not in YOLO_SCALES
    architecture = Architecture(
        family=options.family,
        classes=classes,
        backbone=backbone,
        width=256 if spw_fen and (paper or gpu) else 48 if spw_fen else 128 if gpu else 64,
        scale=scale,
        centring=0.8 if tuned else 0,
        chroma_gain=3 if tuned else 1,
        flips=tuned and not spw_fen,
        sce=options.uses("sce"),
        ssrm=options.uses("ssrm"),
        one_to_one=paper and backbone in YOLO_SCALES,
        p2=options.uses("p2"),
        pwca=options.uses("pwca"),
        anchor_sizes=_anchor_sizes(options, samples, scale) if spw_fen else (),
    )
    tile = _round_up(imagery.tile_size * scale)
    recipe = _paper_recipe(spw_fen, tile, gpu) if paper else _default_recipe(samples, imagery, scale, tile, gpu)
    if spw_fen and not paper:  # Its towers have no normalisation to steady them.
        recipe = replace(recipe, learning_rate=1e-3)
    if options.epochs or options.minutes:
        recipe = replace(recipe, epochs=options.epochs, minutes=options.minutes)
    crop = _round_up(options.crop or recipe.crop)
    return architecture, replace(
        recipe,
        crop=crop,
        quarter_turns=_are_round(samples),
        final_crop=crop if options.crop else recipe.final_crop,
        batch=options.batch or recipe.batch,
        learning_rate=options.learning_rate or recipe.learning_rate,
    )


def _default_backbone(options: TrainOptions, gpu: bool) -> str:
    large = gpu or options.preset == "paper"
    if options.family == "spw-fen":
        return "resnet50.a1_in1k" if large else "resnet18.a1_in1k"
    if options.preset == "paper":
        return "yolov10b"
    if options.model == "yolov10":
        return "yolov10s" if gpu else "yolov10n"
    return "resnet50.a1_in1k" if gpu else "mobilenetv4_conv_small.e2400_r224_in1k"


def _default_scale(options: TrainOptions, samples: list[Sample], imagery: Imagery) -> float:
    if options.preset == "paper":
        return 640 / imagery.tile_size if options.family == "scpa-net" else 1.0
    # The platform with the smallest crowns decides, so that satellite crowns survive beside a drone's.
    medians = [
        np.median(np.concatenate([sides(sample.boxes).max(1) for sample in samples if sample.platform == platform]))
        for platform in {sample.platform for sample in samples if len(sample.boxes)}
    ]
    wanted = float(np.clip(_CROWN_PIXELS / min(medians), 0.05, 2))
    # A resized tile should need no padding, which would hide from the network that a crown is cut by its edge.
    side = 32 * max(1, round(wanted * imagery.tile_size / 32))
    return math.ceil(side / imagery.tile_size * 1e6) / 1e6


def _anchor_sizes(options: TrainOptions, samples: list[Sample], scale: float) -> tuple[float, ...]:
    sizes: tuple[int, ...]
    if not options.uses("anchors"):
        sizes = RETINANET_SIZES
    elif options.preset == "paper":
        sizes = PAPER_SIZES
    else:
        sizes = fit_to_boxes(np.concatenate([sample.boxes for sample in samples]) * scale).fitted.sizes
    return sizes if options.uses("p2") else sizes[1:]


def _are_round(samples: list[Sample]) -> bool:
    """Whether boxes are on average as wide as high.

    If not, through a tilted camera or a labeller's habit, quarter turns would teach the network the wrong shape.
    """
    width, height = np.concatenate([sides(sample.boxes) for sample in samples]).T
    return bool(abs(np.log(height / width).mean()) < _MAX_MEAN_STRETCH)


def _default_recipe(samples: list[Sample], imagery: Imagery, scale: float, tile: int, gpu: bool) -> Recipe:
    crop = min(tile, _round_up(max(256 if gpu else 128, 2 * imagery.crown_sizes["p95"] * scale)))
    boxes = sum(len(sample.boxes) for sample in samples)
    minutes = int(np.clip(round(boxes / _BOXES_PER_MINUTE), *_MINUTES))
    batch = 32 if gpu else int(np.clip(round(12 * (128 / crop) ** 2), 4, 12))
    return Recipe(crop, min(tile, 2 * crop), batch, minutes=minutes)


def _paper_recipe(spw_fen: bool, tile: int, gpu: bool) -> Recipe:
    whole_tiles = Recipe(
        tile, tile, batch=16 if gpu else 4, target_share=0, negative_share=0, zoom=0, mosaic_shrink=0.5
    )
    if not spw_fen:  # SCPA-Net states no optimiser, rate, batch or length.
        return replace(whole_tiles, epochs=100, learning_rate=1e-3)
    return replace(  # SPW-FEN's Table 3
        whole_tiles,
        epochs=120,
        batch=4,
        optimiser="sgd",
        learning_rate=1e-4,
        pretrained_rate=1,
        weight_decay=1e-4,
        averaging=0,
        recolour=False,
    )


def _round_up(side: float) -> int:
    return max(64, 32 * math.ceil(round(side, 1) / 32))
