"""The train split's pixels at the working scale, in bounded memory."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from pwd_data.dataset import Sample
from pwd_data.expanding import Mosaic
from pwd_data.imagery.jpeg import read_jpeg
from pwd_models.pixels import as_float, rescale

CACHE_BYTES = 2 * 2**30


class Images:
    """Decodes each image when it is first asked for, and forgets the longest unused when memory is full."""

    def __init__(self, samples: Sequence[Sample], mosaics: Sequence[Mosaic], scale: float) -> None:
        self.scale = scale
        self.samples = [*samples, *(mosaic.as_sample() for mosaic in mosaics)]
        self.areas = np.array([sample.width * sample.height * scale**2 for sample in self.samples])
        # A mosaic is mostly padding, so it is drawn only as often as one of its images.
        originals = [*samples, *(mosaic.parts[0].sample for mosaic in mosaics)]
        self.weights = np.array([sample.width * sample.height for sample in originals], float)
        self._readers: list[Callable[[], np.ndarray]] = [partial(read_jpeg, sample.path) for sample in samples]
        self._readers += [mosaic.paint for mosaic in mosaics]
        self._cache: OrderedDict[int, np.ndarray] = OrderedDict()
        self._bytes = 0
        self._extents: dict[int, np.ndarray] = {}

    def extent(self, index: int) -> np.ndarray:
        """Width and height at the working scale, still known when the pixels are forgotten."""
        if index not in self._extents:
            self._extents[index] = np.array(self[index].shape[1::-1])
        return self._extents[index]

    def __getitem__(self, index: int) -> np.ndarray:
        if index not in self._cache:
            pixels = self._readers[index]()
            if self.scale != 1:
                resized = rescale(as_float(torch.from_numpy(pixels)[None]), self.scale)[0]
                pixels = resized.permute(1, 2, 0).mul(255).round().byte().contiguous().numpy()
            self._cache[index] = pixels
            self._bytes += pixels.nbytes
            while self._bytes > CACHE_BYTES and len(self._cache) > 1:
                self._bytes -= self._cache.popitem(last=False)[1].nbytes
        self._cache.move_to_end(index)
        return self._cache[index]


class Pool:
    """Some of the images, to cut crops from.

    If they do not fit in memory they are dealt into shards that do, which take turns. Otherwise nearly every crop
    would decode a whole photo.
    """

    def __init__(self, images: Images, indices: Sequence[int], step_pixels: int) -> None:
        order = np.random.default_rng(0).permutation(np.array(indices))
        area = images.areas[order].sum()
        shards = min(len(order), int(3 * area / (0.45 * CACHE_BYTES)) + 1)  # PPAM draws from two pools at once.
        self._shards = [Shard(images, part) for part in np.array_split(order, shards)]
        self._turn_steps = max(1, int(area / shards / step_pixels / 4))

    def at(self, step: int) -> "Shard":
        return self._shards[step // self._turn_steps % len(self._shards)]


class Shard:
    """Draws images: by area, by their trees, or by their confusers."""

    def __init__(self, images: Images, indices: np.ndarray) -> None:
        self.indices = indices
        self.members = set(indices.tolist())
        samples = [images.samples[index] for index in indices]
        # The square root keeps one dense stand from crowding out the scattered trees of all other images.
        self._cumulative = {
            "area": np.cumsum(images.weights[indices]),
            "boxes": np.cumsum(np.sqrt([len(sample.boxes) for sample in samples])),
            "confusers": np.cumsum(np.sqrt([len(sample.confusers) for sample in samples])),
        }

    def has(self, by: str) -> bool:
        return bool(self._cumulative[by][-1])

    def draw(self, by: str, rng: np.random.Generator) -> int:
        cumulative = self._cumulative[by]
        return int(self.indices[np.searchsorted(cumulative, rng.uniform(0, cumulative[-1]), side="right")])
