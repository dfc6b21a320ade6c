"""Run the GPU tests, race stock Ultralytics and torchvision, and time each model: `python benchmarks/gpu.py [DATASET]`.

Needs no network: weights start at random on both sides, and the text encoder is a small stand-in. DATASET is a folder
made by pwd-data from tiles of one size. Without it the images are generated, and the accuracy means nothing.
To try the plumbing with no GPU: `--device cpu --size 64 --batch 2 --epochs 1 --images 16 --only "^(?!.*compile)"`.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from harness import PEERS
from steady import images_per_second

from pwd_data.dataset import Dataset
from pwd_models.devices import choose_device, choose_precision, describe_device
from pwd_models.evaluation.coco import Boxes, precisions
from pwd_models.run import Run

ROOT = Path(__file__).resolve().parents[1]
MODELS = [sys.executable, "-m", "pwd_cli.models"]
STOCK_MODES = ("", "default", "reduce-overhead")
PRESETS = (("scpa-net", "default"), ("scpa-net", "paper"), ("spw-fen", "paper"))


def entrants(given: argparse.Namespace, out: Path, encoder: str) -> Iterator[tuple[str, str, list]]:
    """The race, the tool and its command. All in a race train one network on whole images, for equal epochs."""
    train = [*MODELS, "train", "-d", given.dataset, "--run", out, "--weights", "none", "--device", given.device]
    equal = ["--batch", given.batch, "--epochs", given.epochs]
    races = {
        # The paper preset trains both heads, as stock does.
        name: (
            ["--model", "yolov10", "--preset", "paper", "--backbone", name],
            ["ultralytics_train.py", "--model", name],
        )
        for name in ("yolov10n", "yolov10b")
    }
    races["retinanet"] = (["--model", "retinanet", "--backbone", "resnet50.a1_in1k"], ["torchvision_retinanet.py"])
    for race, (ours, (script, *theirs)) in races.items():
        for flags in (["--compile"], []):
            yield race, " ".join(["ours", *flags]), [*train, *ours, *equal, "--scale", 1, "--crop", given.size, *flags]
        stock = [sys.executable, PEERS / script, given.dataset, out, *theirs, *equal, "--size", given.size]
        for mode in STOCK_MODES:
            yield (
                race,
                f"stock, compile {mode}" if mode else "stock",
                [*stock, "--device", given.device, "--compile", mode],
            )
    for model, preset in PRESETS:
        for flags in (["--compile"], []):
            own = ["--model", model, "--preset", preset, "--epochs", given.epochs, "--text-encoder", encoder]
            yield f"{model}, {preset} preset", " ".join(["ours", *flags]), [*train, *own, *flags]


def outcome(given: argparse.Namespace, out: Path) -> tuple[float, int, float]:
    """Images a second, their side, and val mAP50 by the same COCO code for every tool."""
    if not (out / "detections.json").exists():
        training = Run.open(out).training
        recipe = training["recipe"]
        return images_per_second(out / "log.csv", recipe["batch"]), recipe["crop"], training["result"]["map50"]
    with Dataset.open(given.dataset) as dataset:
        samples, classes = dataset.samples("val"), len(dataset.class_names())
    by_path = json.loads((out / "detections.json").read_bytes())
    rows = [[*row, index] for index, sample in enumerate(samples) for row in by_path[str(sample.path.resolve())]]
    table = np.reshape(rows, (-1, 7))
    found = Boxes(table[:, 6].astype(int), table[:, :4], table[:, 5].astype(int), table[:, 4])
    map50 = precisions(Boxes.true(samples), found, classes).average(at_50=True)
    return images_per_second(out / "log.csv", given.batch), given.size, map50


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument(
        "--only", default="", help='matched against "tests" and rows such as "yolov10n: ours --compile"'
    )
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--size", type=int, default=608, help="of the dataset's tiles")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--images", type=int, default=256, help="to generate if there is no DATASET")
    given = parser.parse_args()
    if given.device != "cpu" and not torch.cuda.is_available():
        print("Not measured: this machine has no CUDA GPU.")
        return 1
    tests = [sys.executable, "-m", "pytest", "-q", "tests/gpu"]
    failed = re.search(given.only, "tests") and subprocess.run(tests, cwd=ROOT).returncode

    sys.path.append(str(ROOT / "tests" / "models"))
    from making import add_forests, make_encoder

    device = choose_device(given.device)
    print(f"\n{describe_device(device)}, {choose_precision(device)}, torch {torch.__version__}\n")
    print("| Network | Tool | Images/s | Times the first | Image px | mAP50 |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        scratch, firsts = Path(name).resolve(), {}
        counts = {"train": given.images, "val": max(2, given.images // 16)}
        given.dataset = given.dataset or add_forests(scratch / "dataset", counts, given.size, given.size // 50)
        for race, tool, command in entrants(given, scratch / "out", make_encoder(scratch / "bert")):
            if not re.search(given.only, f"{race}: {tool}"):
                continue
            done = subprocess.run(list(map(str, command)), cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                print(f"| {race} | {tool} | failed | | | |", flush=True)
                print(done.stderr[-3000:], file=sys.stderr)
                failed = True
            else:
                speed, side, map50 = outcome(given, scratch / "out")
                share = speed / firsts.setdefault(race, speed)
                print(f"| {race} | {tool} | {speed:.1f} | {share:.2f} | {side} | {map50:.3f} |", flush=True)
            shutil.rmtree(scratch / "out", ignore_errors=True)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
