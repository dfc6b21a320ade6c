"""A training's steady seconds for 100 images, from its log.csv: `python benchmarks/steady.py LOG BATCH`.

Peers write the same three columns. The median over stretches of steps leaves out start-up, compiling and validation.
"""

import csv
import statistics
import sys
from itertools import pairwise
from pathlib import Path

_STRETCHES = 50


def images_per_second(log: Path, batch: int) -> float:
    with log.open() as file:
        # In the joint phase every weight learns, as in the peers.
        rows = [row for row in csv.DictReader(file) if row["phase"] == "joint" and int(row["step"]) > 1]
    marks = [(int(row["step"]), float(row["seconds"])) for row in rows[:: max(1, len(rows) // _STRETCHES)]]
    return batch / statistics.median((end - start) / (last - first) for (first, start), (last, end) in pairwise(marks))


if __name__ == "__main__":
    print(100 / images_per_second(Path(sys.argv[1]), int(sys.argv[2])))
