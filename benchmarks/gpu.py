"""Run the GPU tests, then time training and detection of each model: `python benchmarks/gpu.py [DATASET]`.

Needs no network and no GIS library: weights start at random, the text encoder is a small stand-in, and without a
DATASET the images are generated. It measures speed and memory, never accuracy.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from pwd_models.devices import choose_device, choose_precision, describe_device
from pwd_models.options import TrainOptions
from pwd_models.run import Run
from pwd_models.training.train import train

ROOT = Path(__file__).resolve().parents[1]
CASES = (
    ("scpa-net", "default"),
    ("yolov10", "default"),
    ("scpa-net", "paper"),
    ("spw-fen", "paper"),
    ("retinanet", "paper"),
)


def training_speed(run: Run) -> float:
    """Megapixels a second after resizing: the median over the joint phase's log rows, which skips the pauses."""
    with (run.folder / "log.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["phase"] == "joint"]
    steps, seconds = (torch.tensor([float(row[name]) for row in rows]).diff() for name in ("step", "seconds"))
    recipe = run.training["recipe"]
    return float((steps / seconds).median()) * recipe["batch"] * recipe["crop"] ** 2 / 1e6


def detection_speed(run: Run, device: torch.device, batch: int = 8, repeats: int = 5) -> float:
    """Tiles a second in fp32, with the copies to and from the device."""
    detector, size = run.load_detector(str(device)), run.imagery.tile_size
    tiles = torch.randint(256, (batch, size, size, 3), dtype=torch.uint8)
    detector(tiles.to(device))[1].cpu()
    started = time.perf_counter()
    for _ in range(repeats):
        detector(tiles.to(device))[1].cpu()
    return batch * repeats / (time.perf_counter() - started)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, help="a folder made by pwd-data")
    parser.add_argument("--minutes", type=float, default=0.5, help="of training for each model")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        print("Not measured: this machine has no CUDA GPU.")
        return 1
    failed = subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/gpu"], cwd=ROOT, check=False).returncode

    sys.path.append(str(ROOT / "tests" / "models"))
    from making import add_forests, make_encoder

    device = choose_device()
    print(f"\n{describe_device(device)}, {choose_precision(device)}, torch {torch.__version__}\n")
    print("| Model | Preset | Backbone | Training, Mpx/s | Peak memory, GB | Detection, tiles/s |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        dataset = arguments.dataset or add_forests(scratch / "dataset", {"train": 64, "val": 4}, size=640, crowns=12)
        encoder = make_encoder(scratch / "encoder")
        for model, preset in CASES:
            torch.cuda.reset_peak_memory_stats()
            options = TrainOptions(model, preset, minutes=arguments.minutes, weights="none", text_encoder=encoder)
            run = Run.open(train(dataset, options, scratch / f"{model}-{preset}").run)
            figures = training_speed(run), torch.cuda.max_memory_allocated() / 1e9, detection_speed(run, device)
            cells = model, preset, run.architecture.backbone, *(f"{figure:.1f}" for figure in figures)
            print("|", " | ".join(cells), "|", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
