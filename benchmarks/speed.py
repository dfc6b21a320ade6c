"""Time every feature through the command line and the Python API, beside its peers, and print Markdown tables.

    python benchmarks/speed.py LABELLED_SET WORK_FOLDER [--only REGEX] [--repeats N]

LABELLED_SET is a YOLO set of real canopy with a train and a val split. WORK_FOLDER keeps the inputs made from it and
the peers' environments. Needs Linux with GNU time. gdal_retile and vips take part if they are on the PATH.
"""

import argparse
import compileall
import re
import shutil
import statistics
from importlib import import_module
from pathlib import Path

from harness import Bench, Race, measure


def run(race: Race, bench: Bench, repeats: int) -> None:
    print(f"\n{race.title}\n\n| Tool | Seconds | Times ours | Peak GB | Result |\n|---|---|---|---|---|")
    log, ours = bench.work / "last.log", None
    for name, commands in race.tools.items():
        runs = []
        # A tool's runs follow each other: on a virtual machine, one is slowed by the memory that the last gave back.
        for _ in range(repeats):
            shutil.rmtree(bench.out, ignore_errors=True)
            bench.out.mkdir()
            race.before()
            seconds, peak = measure(commands, log)
            runs.append((float(log.read_text().split()[-1]) if race.self_timed else seconds, peak))
        seconds, peak = statistics.median(each[0] for each in runs), max(each[1] for each in runs)
        ours = ours or seconds
        print(f"| {name} | {seconds:.2f} | {seconds / ours:.2f} | {peak:.2f} | {race.outcome()} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("labelled", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--only", default="", help="the races to run, matched against names such as tiling.photos")
    parser.add_argument("--repeats", type=int, help="of each tool; 0 only prepares the inputs")
    arguments = parser.parse_args()
    bench = Bench(arguments.labelled, arguments.work)
    bench.work.mkdir(parents=True, exist_ok=True)
    for package in ("pwd_data", "pwd_models", "pwd_cli"):
        # As pip does when it installs, which an editable install may never do.
        compileall.compile_dir(import_module(package).__path__[0], quiet=1)
    # Each file in races/ lists, in RACES, functions that prepare and yield races.
    for file in sorted((Path(__file__).parent / "races").glob("*.py")):
        for make in import_module(f"races.{file.stem}").RACES:
            if re.search(arguments.only, f"{file.stem}.{make.__name__}"):
                for race in make(bench):
                    if repeats := race.repeats if arguments.repeats is None else arguments.repeats:
                        run(race, bench, repeats)
    shutil.rmtree(bench.out, ignore_errors=True)


if __name__ == "__main__":
    main()
