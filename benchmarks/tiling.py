"""Time `pwd-data tile` beside its peers, as whole processes, on eight large photos and one 16-bit scene.

    python benchmarks/tiling.py TEXTURE_FOLDER WORK_FOLDER

TEXTURE_FOLDER holds JPEGs of real canopy. WORK_FOLDER keeps the inputs (1 GB) and the peers' own environment.
gdal_retile and vips are timed if they are on the PATH. Peak memory needs Linux.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
OURS = "pwd-data tile"
Command = list[str | Path]


def peers_python(work: Path) -> Path:
    python, ready = work / "peers" / "bin" / "python", work / "peers" / "ready"
    if not ready.exists():
        venv.create(work / "peers", with_pip=True)
        libraries = "opencv-python-headless rasterio pillow shapely tqdm pyyaml requests fire click matplotlib"
        subprocess.run([python, "-m", "pip", "install", "-q", *libraries.split()], check=True)
        # SAHI's slicer needs none of the gigabytes of detectors that it would bring along.
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "sahi"], check=True)
        ready.touch()
    return python


def contenders(inputs: Path, out: Path, python: Path) -> dict[str, dict[str, list[Command]]]:
    """For each input, each tool's commands."""
    ours = Path(sys.executable).with_name("pwd-data")
    api = [sys.executable, "-c", "import sys, pwd_data; pwd_data.tile(sys.argv[1], sys.argv[2])"]
    photos, scene = inputs / "photos", inputs / "scene.tif"
    on_photos: dict[str, list[Command]] = {
        OURS: [[ours, "tile", photos, "-d", out]],
        "pwd_data.tile()": [[*api, photos, out]],
        "OpenCV loop": [[python, HERE / "peers" / "opencv_loop.py", photos, out]],
        "SAHI (quality 75)": [[python, HERE / "peers" / "sahi_slice.py", photos, out]],
    }
    on_scene: dict[str, list[Command]] = {
        OURS: [[ours, "tile", scene, "-d", out]],
        "pwd_data.tile()": [[*api, scene, out]],
        "rasterio loop": [[python, HERE / "peers" / "rasterio_loop.py", scene, out]],
    }
    if vips := shutil.which("vips"):
        options = [
            "--depth",
            "one",
            "--tile-size",
            "512",
            "--overlap",
            "64",
            "--suffix",
            ".jpg[Q=95,subsample-mode=on]",
        ]
        on_photos["libvips"] = [[vips, "dzsave", p, out / p.stem, *options] for p in sorted(photos.iterdir())]
    if retile := shutil.which("gdal_retile") or shutil.which("gdal_retile.py"):
        options = ["-q", "-ps", "640", "640", "-overlap", "128", "-targetDir"]
        on_scene["gdal_retile (raw TIFF)"] = [[retile, *options, out, scene]]
    return {"Eight 7952×5304 photos": on_photos, "Four-band 16-bit scene": on_scene}


def measure(commands: list[Command], out: Path) -> tuple[float, float, int]:
    """Seconds, peak gigabytes and tiles written."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.sync()  # so that no tool pays for writing another's files
    peak, start = 0, time.perf_counter()
    for command in commands:
        with (out.parent / "last.log").open("wb") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed; see {log.name}")
        peak = max(peak, usage.ru_maxrss)
    seconds = time.perf_counter() - start
    tiles = sum(path.suffix in (".jpg", ".tif") and path.parent.name != "previews" for path in out.rglob("*"))
    return seconds, peak * 1024 / 1e9, tiles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texture", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--side", type=int, default=12_000, help="of the scene, in pixels")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    inputs, out = work / f"inputs-{arguments.side}", work / "out"
    if not (inputs / "scene.tif").exists():
        # In a process of its own, since a child's peak memory starts from its parent's.
        maker = [sys.executable, HERE / "tiling_inputs.py", arguments.texture, inputs, str(arguments.side)]
        subprocess.run(maker, check=True)
    print("| Input | Tool | Seconds | Times ours | Peak GB | Tiles |\n|---|---|---|---|---|---|")
    for title, tools in contenders(inputs, out, peers_python(work)).items():
        # A tool's runs follow each other: on a virtual machine, one is slowed by the memory that the last gave back.
        runs = {name: [measure(commands, out) for _ in range(arguments.repeats)] for name, commands in tools.items()}
        seconds = {name: statistics.median(each[0] for each in runs[name]) for name in tools}
        for name in tools:
            peak, tiles = max(each[1] for each in runs[name]), runs[name][0][2]
            ratio = seconds[name] / seconds[OURS]
            print(f"| {title} | {name} | {seconds[name]:.2f} | {ratio:.2f} | {peak:.2f} | {tiles} |")
    shutil.rmtree(out)


if __name__ == "__main__":
    main()
