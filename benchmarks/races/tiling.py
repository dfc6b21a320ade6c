"""`tile` on photos and on 16-bit scenes. Every tool cuts tiles of 640 px that overlap by 128."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import PEERS, PWD_DATA, Bench, Command, Race, api
from inputs.imagery import write_photos, write_scene

Tools = dict[str, list[Command]]
LARGE_PHOTO, SMALL_PHOTO, SIDE, HUGE_SIDE = (7952, 5304), (1600, 1200), 12_000, 47_000
_VIPS_OPTIONS = ("--depth", "one", "--tile-size", "512", "--overlap", "64", "--suffix", ".jpg[Q=95,subsample-mode=on]")
_GDAL_ON_ALL_CORES = ("env", "GDAL_NUM_THREADS=ALL_CPUS")


def photos(bench: Bench) -> Iterator[Race]:
    yield _photo_race(bench, "Eight 7952×5304 photos", "tiling-photos", 8, LARGE_PHOTO)


def small_photo(bench: Bench) -> Iterator[Race]:
    yield _photo_race(bench, "One 1600×1200 photo", "tiling-small-photo", 1, SMALL_PHOTO)


def scene(bench: Bench) -> Iterator[Race]:
    path = _scene(bench, SIDE, "deflate", tiled=True)
    tools = _ours(bench, path) | _scene_peers(bench, path)
    yield Race(_title(SIDE, "deflate", True), tools, partial(_outcome, bench, SIDE**2))


def layouts(bench: Bench) -> Iterator[Race]:
    for compress, tiled in (("deflate", False), ("lzw", True), ("lzw", False)):
        path = _scene(bench, SIDE, compress, tiled)
        tools = _ours(bench, path, with_api=False) | _scene_peers(bench, path)
        yield Race(_title(SIDE, compress, tiled), tools, partial(_outcome, bench, SIDE**2), repeats=1)


def huge_scene(bench: Bench) -> Iterator[Race]:
    """Each beside a sixteenth of its pixels, which shows how time and memory grow."""
    for tiled in (True, False):
        for side in (HUGE_SIDE // 4, HUGE_SIDE):
            tools = _ours(bench, _scene(bench, side, "deflate", tiled, repeat=True), with_api=False)
            title = f"{_title(side, 'deflate', tiled)}, with 512 rows repeated"
            yield Race(title, tools, partial(_outcome, bench, side**2), repeats=1)


def _photo_race(bench: Bench, title: str, name: str, count: int, size: tuple[int, int]) -> Race:
    folder = bench.once(name, partial(write_photos, texture=bench.labelled, count=count, size=size))
    # SAHI's slicer needs none of the gigabytes of detectors that it would bring along.
    libraries = "opencv-python-headless pillow shapely tqdm pyyaml requests fire click matplotlib"
    sahi = bench.peer("sahi-slicer", *libraries.split(), bare=["sahi"])
    tools = _ours(bench, folder) | {
        "Bare decode and encode": [[_loops(bench), PEERS / "bare_jpeg.py", folder]],
        "OpenCV loop": [[_loops(bench), PEERS / "opencv_loop.py", folder, bench.out]],
        "SAHI (quality 75)": [[sahi, PEERS / "sahi_slice.py", folder, bench.out]],
    }
    if vips := shutil.which("vips"):
        tools["libvips"] = [[vips, "dzsave", p, bench.out / p.stem, *_VIPS_OPTIONS] for p in sorted(folder.iterdir())]
    return Race(title, tools, partial(_outcome, bench, count * size[0] * size[1]))


def _ours(bench: Bench, source: Path, with_api: bool = True) -> Tools:
    tools: Tools = {"pwd-data tile": [[PWD_DATA, "tile", source, "-d", bench.out]]}
    return tools | {"pwd_data.tile()": [api("pwd_data.tile(*given)", source, bench.out)]} if with_api else tools


def _scene_peers(bench: Bench, path: Path) -> Tools:
    loop = [_loops(bench), PEERS / "rasterio_loop.py", path, bench.out]
    tools: Tools = {"rasterio loop": [[*_GDAL_ON_ALL_CORES, *loop]]}
    if retile := shutil.which("gdal_retile") or shutil.which("gdal_retile.py"):
        options = ["-q", "-ps", "640", "640", "-overlap", "128", "-targetDir"]
        tools["gdal_retile (raw TIFF)"] = [[*_GDAL_ON_ALL_CORES, retile, *options, bench.out, path]]
    return tools


def _loops(bench: Bench) -> Path:
    return bench.peer("tiling-loops", "opencv-python-headless", "rasterio", "simplejpeg")


def _scene(bench: Bench, side: int, compress: str, tiled: bool, repeat: bool = False) -> Path:
    def make(folder: Path) -> None:
        write_scene(folder / "scene.tif", bench.labelled, side, compress, tiled, repeat)

    return bench.once(f"tiling-{side}-{compress}-{'blocks' if tiled else 'strips'}", make) / "scene.tif"


def _title(side: int, compress: str, tiled: bool) -> str:
    layout = f"{compress.replace('lzw', 'LZW')} {'blocks' if tiled else 'strips'}"
    return f"A {side:,} px four-band 16-bit scene in {layout}"


def _outcome(bench: Bench, pixels: int) -> str:
    files = [path for path in bench.out.rglob("*") if path.is_file()]
    tiles = sum(path.suffix in (".jpg", ".tif") and path.parent.name != "previews" for path in files)
    size = sum(path.stat().st_size for path in files)
    return f"{tiles:,} tiles, {size / pixels:.2f} GB a gigapixel" if tiles else "nothing written"


RACES = [photos, small_photo, scene, layouts, huge_scene]
