"""Check that each model can learn a few real images by heart: `python benchmarks/accuracy_overfit.py DATASET`."""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import get_args

from pwd_data.converting import convert
from pwd_data.dataset import Dataset
from pwd_models.options import Model, TrainOptions
from pwd_models.training.train import train


def few_images(dataset: Path, count: int, scratch: Path) -> Path:
    """A dataset of the first train images that have trees."""
    with Dataset.open(dataset) as store:
        samples = [sample for sample in store.samples("train") if len(sample.boxes)][:count]
    for kind in ("images", "labels"):
        (scratch / "few" / kind / "train").mkdir(parents=True)
    for sample in samples:
        shutil.copy(sample.path, scratch / "few/images/train" / f"{sample.id}.jpg")
        shutil.copy(
            (dataset / "labels" / sample.file).with_suffix(".txt"), scratch / "few/labels/train" / f"{sample.id}.txt"
        )
    convert(scratch / "few", scratch / "dataset")
    return scratch / "dataset"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a folder made by pwd-data")
    parser.add_argument("--images", type=int, default=3)
    parser.add_argument("--epochs", type=float, default=140)
    parser.add_argument("--models", nargs="+", default=get_args(Model), choices=get_args(Model))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        dataset = few_images(arguments.dataset, arguments.images, Path(scratch))
        for model in arguments.models:
            options = TrainOptions(model, epochs=arguments.epochs)
            result = train(dataset, options, Path(scratch) / model)
            print(f"{model}: mAP50 {result.map50:.3f} on its own images after {result.steps} steps", flush=True)


if __name__ == "__main__":
    main()
