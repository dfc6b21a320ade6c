"""What a train split is like, for choosing a recipe and for recognising other imagery later."""

from collections import Counter, defaultdict
from dataclasses import asdict

import numpy as np

from pwd_data.boxes import sides
from pwd_data.dataset import Sample, SceneRecord
from pwd_data.imagery.jpeg import read_jpeg
from pwd_models.run import Imagery

_LARGEST_TILE, _USUAL_TILE = 1280, 640
_COLOUR_IMAGES, _COLOUR_PIXELS = 64, 100e6
_STAGE_AGREEMENT = 0.9
_LEAST_CROWNS_ACROSS = 4


def describe_imagery(samples: list[Sample], scenes: list[SceneRecord]) -> Imagery:
    """`samples` hold at least one box."""
    crowns = np.concatenate([sides(sample.boxes).max(1) for sample in samples])
    crown_sizes = np.percentile(crowns, [5, 50, 95, 100]).round(1).tolist()
    # The small images around trees that a crew visited may outnumber the tiles, and are no measure of a tile.
    lengths = np.array([max(sample.width, sample.height) for sample in samples])
    roomy = lengths[lengths >= _LEAST_CROWNS_ACROSS * crown_sizes[1]]
    side = int(np.median(roomy if len(roomy) else lengths))
    gsds = defaultdict(list)
    for sample in samples:
        if sample.gsd:
            gsds[sample.platform].append(sample.gsd)
    rendering_of = {scene.id: scene.rendering for scene in scenes}
    renderings = Counter(rendering_of[sample.scene_id] for sample in samples)
    mean, std, spread = _colours(samples)
    return Imagery(
        # Uncut photos are worked on in tiles, large enough to hold their crowns.
        tile_size=side if side <= _LARGEST_TILE else min(side, max(_USUAL_TILE, 32 * round(crown_sizes[2] / 8))),
        gsd=float(np.median(np.concatenate(list(gsds.values())))) if gsds else None,
        gsds=[float(np.median(values)) for _, values in sorted(gsds.items())],
        platforms=sorted({sample.platform for sample in samples}),
        renderings=[asdict(rendering) for rendering, _ in renderings.most_common()],
        crown_sizes=dict(zip(("p5", "median", "p95", "max"), crown_sizes, strict=True)),
        colour_mean=mean,
        colour_std=std,
        colour_spread=spread,
    )


def class_stages(samples: list[Sample], classes: int) -> list[str | None]:
    """The stage that nearly all of a class's labels state. Stages estimated from pixels say nothing of a class."""
    counts: list[Counter[str | None]] = [Counter() for _ in range(classes)]
    for sample in samples:
        for class_id, stage, estimated in zip(sample.classes, sample.stages, sample.estimated, strict=True):
            counts[class_id][None if estimated else stage] += 1
    return [
        next((stage for stage, boxes in count.items() if boxes >= _STAGE_AGREEMENT * count.total()), None)
        for count in counts
    ]


def _colours(samples: list[Sample]) -> list[list[float]]:
    area = np.mean([sample.width * sample.height for sample in samples])
    count = min(len(samples), _COLOUR_IMAGES, max(2, int(_COLOUR_PIXELS / area)))
    images = []
    for index in np.linspace(0, len(samples) - 1, count).astype(int):
        pixels = read_jpeg(samples[index].path)
        stride = max(1, len(pixels) // 64)
        pixels = pixels[::stride, ::stride].reshape(-1, 3)
        ground = pixels[pixels.any(1)]  # Black is nodata.
        images.append(ground if len(ground) else pixels)
    everything = np.concatenate(images)
    statistics = everything.mean(0), everything.std(0), np.std([pixels.mean(0) for pixels in images], 0)
    return [values.round(2).tolist() for values in statistics]
