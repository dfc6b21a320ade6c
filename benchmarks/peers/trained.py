"""What the peers' training scripts share: their arguments, and what they leave in the output folder."""

import argparse
import json
from pathlib import Path


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    for name in ("dataset", "out"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    for name in ("size", "batch", "epochs"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", default="", help="a mode of torch.compile")
    return parser


def write_log(out: Path, ends: list[float]) -> None:
    """`ends` holds the time at which each step ended."""
    rows = [f"{step},{end},joint\n" for step, end in enumerate(ends, 1)]
    (out / "log.csv").write_text("".join(["step,seconds,phase\n", *rows]))


def write_detections(out: Path, rows: dict[str, list[list[float]]]) -> None:
    """For each val image's path, rows of x1, y1, x2, y2, score and class."""
    (out / "detections.json").write_text(json.dumps(rows))
