"""The run folder: what training leaves behind, and all that prediction needs. Reading one needs no torch."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from pwd_data.dataset import Sample
from pwd_data.errors import InputError
from pwd_data.files import write_atomically
from pwd_models.architecture import Architecture

if TYPE_CHECKING:
    from pwd_models.detector import Detector

FORMAT_VERSION = 1
RUNS = Path("runs")
SETTINGS = "settings.json"
_TRAIN_IMAGES = "train_images.txt"


@dataclass(frozen=True)
class Imagery:
    """What the training images were like, so that new scenes can be read the same way and compared with them."""

    tile_size: int
    gsd: float | None
    """The median ground resolution in metres per pixel, where known."""
    platforms: list[str]
    renderings: list[dict[str, Any]]
    """The distinct band and stretch rules of the training scenes, commonest first."""
    crown_sizes: dict[str, float]
    """The longer side of the boxes in pixels: `p5`, `median`, `p95` and `max`."""
    colour_mean: list[float]
    """Red, green and blue, from 0 to 255."""
    colour_std: list[float]
    colour_spread: list[float]
    """The standard deviation of the images' own means."""
    gsds: list[float] = field(default_factory=list)
    """The median ground resolution of each platform that has one."""


@dataclass(frozen=True)
class Run:
    """One training run."""

    folder: Path
    model: str
    architecture: Architecture
    class_names: list[str]
    class_stages: list[str | None]
    """The disease stage of each class, where its boxes agree on one."""
    imagery: Imagery
    threshold: float = 0.25
    """Detections from this score up count as trees."""
    threshold_rule: str = "default"
    oracle_text: bool = False
    """Whether text written from the labels steered the detector in training."""
    training: dict[str, Any] = field(default_factory=dict)
    """The dataset, the options and the recipe."""

    @property
    def best_weights(self) -> Path:
        return self.folder / "best.safetensors"

    @property
    def last_weights(self) -> Path:
        return self.folder / "last.safetensors"

    @classmethod
    def open(cls, folder: Path | str | None = None) -> "Run":
        """Read the run in `folder`, or the newest under `runs/`."""
        folder = newest_run() if folder is None else Path(folder)
        path = folder / SETTINGS
        if not path.is_file():
            remedy = "Give a folder made by train. If train was stopped this early, run it again without --resume."
            raise InputError(folder, f"it is not a run folder: it has no {SETTINGS}", remedy)
        try:
            values = json.loads(path.read_bytes())
            if (version := values.pop("format_version")) > FORMAT_VERSION:
                cause = f"it has format {version}, and this release reads up to {FORMAT_VERSION}"
                raise InputError(path, cause, "Upgrade the toolkit.")
            parts = values["architecture"]
            values["architecture"] = Architecture(**parts | {"anchor_sizes": tuple(parts["anchor_sizes"])})
            values["imagery"] = Imagery(**values["imagery"])
            return cls(folder, **values)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(path, f"the file is damaged ({error})", "Restore it, or train again.") from error

    def save(self) -> None:
        """Write the settings. The weights are written by training."""
        values = {"format_version": FORMAT_VERSION} | asdict(self)
        del values["folder"]
        write_atomically(self.folder / SETTINGS, json.dumps(values, indent=2, ensure_ascii=False, default=str))

    def remember_images(self, samples: Iterable[Sample]) -> None:
        """Record what is trained on, since a later split may move those images to val or test."""
        write_atomically(self.folder / _TRAIN_IMAGES, "\n".join(map(_image_key, samples)))

    def trained_on(self, samples: Iterable[Sample]) -> int:
        """How many of these images the run was trained on."""
        path = self.folder / _TRAIN_IMAGES
        seen = set(path.read_text(encoding="utf-8").splitlines()) if path.is_file() else set()
        return sum(_image_key(sample) in seen for sample in samples)

    def load_detector(self, device: str = "cpu") -> "Detector":
        """The best weights, ready to detect."""
        import torch

        from pwd_models.detector import Detector
        from pwd_models.network import build_network
        from pwd_models.weights import read_weights

        if not self.best_weights.is_file():
            remedy = f'Finish it with: pwd-models train --resume --run "{self.folder}"'
            raise InputError(self.folder, "the run has no weights yet", remedy)
        network = build_network(self.architecture)
        try:
            network.load_state_dict(read_weights(self.best_weights))
        except RuntimeError as error:
            cause = f"the weights do not fit the network in {SETTINGS}"
            raise InputError(self.best_weights, cause, "Use the two files of one run.") from error
        detector = Detector(network, self.architecture).eval().requires_grad_(False)
        return detector.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only command that changes the run in `folder`. The lock ends with the process, however that ends."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(folder, "another command is working on this run", "Wait for it, or stop it.") from error
    try:
        yield
    finally:
        lock.release()


def newest_run() -> Path:
    """The run under `runs/` that was started last. Scoring an older one does not make it the newest."""
    started = {
        path.parent: Run.open(path.parent).training.get("started", "") for path in sorted(RUNS.glob(f"*/{SETTINGS}"))
    }
    if not started:
        raise InputError(RUNS, "there is no run here", "Run pwd-models train first, or give --run.")
    return max(started, key=lambda folder: started[folder])


def _image_key(sample: Sample) -> str:
    return json.dumps([sample.source, *sample.window], ensure_ascii=False)
