"""Damaged, oversized and misleading image files: a message each, and never a wrong tile."""

import contextlib
import json
import os
import select
import socket
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.vrt import WarpedVRT

from pwd_data.errors import InputError
from pwd_data.imagery import open_scene, read_frame
from pwd_data.windows import Window

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin", "ignore:Image size")

KINDS = {
    "baseline.jpg": {},
    "progressive.jpg": {"progressive": True},
    "restarts.jpg": {"restart_marker_rows": 1},
    "a.png": {},
    "a.bmp": {},
    "a.webp": {},
    "directory-last.tif": {"compression": "tiff_lzw"},
    "turned.tif": {"exif": b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"},
    "raw.gtiff": {},
    "lzw.gtiff": {"compress": "lzw"},
    "jpeg.gtiff": {"compress": "jpeg", "tiled": True, "blockxsize": 32, "blockysize": 32},
    "deep.gtiff": {"compress": "deflate", "predictor": 2, "tiled": True, "blockxsize": 32, "blockysize": 32},
    "a.JP2OpenJPEG": {},
    "a.HFA": {},
    "a.ENVI": {},
}


def write(make, name):
    """One of KINDS. Returns its bytes."""
    kind = Path(name).suffix[1:]
    if kind == "gtiff":
        bands = make.pixels(90, 70).transpose(2, 0, 1)
        make.raster(name, bands[[0, 1, 2, 1]] * np.uint16(8) if "deep" in name else bands, **KINDS[name])
    elif kind.islower():
        make.image(name, 90, 70, **KINDS[name])
    else:
        make.raster("source.tif", (90, 70))
        rasterio.shutil.copy("source.tif", name, driver=kind)
    return Path(name).read_bytes()


def pixels_of(name, shrink=1):
    scene = open_scene(Path(name))
    if shrink != 1:
        scene.resample(scene.gsd * shrink)
    return next(scene.read([Window(0, 0, scene.width, scene.height)])).pixels


@pytest.mark.parametrize("name", KINDS)
def test_a_file_cut_anywhere_is_refused_or_has_lost_no_pixel(make, name):
    data, intact = write(make, name), pixels_of(name)
    refused = 0
    for length in {*np.linspace(0, len(data) - 1, 14, dtype=int), 2, 9, len(data) - 2, len(data) - 30}:
        Path(name).write_bytes(data[:length])
        try:
            np.testing.assert_array_equal(pixels_of(name), intact)
        except InputError as error:
            assert error.path.name == name
            refused += 1
    assert refused >= 14


@pytest.mark.parametrize("damage", ["closed", "odd and closed", "zeros", "hole"])
def test_a_damaged_jpeg_with_a_proper_end_is_refused(make, damage):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)).save("a.jpg", quality=95)
    data = Path("a.jpg").read_bytes()
    half, odd = len(data) // 2, data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    Path("odd.jpg").write_bytes(odd)
    assert abs(pixels_of("odd.jpg") - pixels_of("a.jpg").astype(int)).max() <= 2
    damaged = {
        "closed": data[:half] + b"\xff\xd9",
        "odd and closed": odd[:half] + b"\xff\xd9",
        "zeros": data[:half].ljust(len(data), b"\0"),
        "hole": data[:half] + bytes(8192) + data[half + 8192 :],
    }
    Path("a.jpg").write_bytes(damaged[damage])
    assert open_scene(Path("a.jpg")).ready_jpeg() is None
    with pytest.raises(InputError, match="damaged"):
        pixels_of("a.jpg")


@pytest.mark.parametrize("name", [*KINDS, "a.vrt"])
def test_fuzzed_files_give_pixels_or_a_message(make, name):
    if name == "a.vrt":
        make.raster("sheet.tif", (90, 70))
        rasterio.shutil.copy("sheet.tif", name, driver="VRT")
    data = Path(name).read_bytes() if name == "a.vrt" else write(make, name)
    places = st.integers(0, min(len(data), 700) - 1) | st.integers(-len(data), -1)

    @settings(max_examples=20)
    @given(st.dictionaries(places, st.integers(0, 255), min_size=1, max_size=4))
    def read(changes):
        Path(name).write_bytes(bytes(changes.get(i, changes.get(i - len(data), old)) for i, old in enumerate(data)))
        with contextlib.suppress(InputError):
            read_frame(Path(name))
            scene = open_scene(Path(name))
            window = Window(0, 0, min(scene.width, 64), min(scene.height, 64))
            for tile in scene.read([window]):
                assert (tile.pixels.shape, tile.pixels.dtype) == ((window.height, window.width, 3), np.uint8)

    read()


@pytest.mark.parametrize("folder", ["松材 线虫", "소나무 재선충", "a&b #1 50%!"])
def test_any_folder_name_works(make, folder):
    expected = make.image(f"{folder}/{folder}.png", 50, 40)
    make.raster(f"{folder}/{folder}.tif", expected.transpose(2, 0, 1))
    rasterio.shutil.copy(
        Path(folder, f"{folder}.tif").absolute(), Path(folder, f"{folder}.vrt").absolute(), driver="VRT"
    )
    Image.fromarray(expected).save(f"{folder}/{folder}.jpg", quality=100, subsampling=0)
    for suffix in ("png", "tif", "vrt", "jpg"):
        assert abs(pixels_of(f"{folder}/{folder}.{suffix}") - expected.astype(int)).max() <= 4


def vrt(source, band="", size=40):
    return (
        f'<VRTDataset rasterXSize="{size}" rasterYSize="{size}"><SRS>EPSG:32649</SRS>'
        "<GeoTransform>500000,0.1,0,3400000,0,-0.1</GeoTransform>"
        f'<VRTRasterBand dataType="Byte" band="1" {band}>{source}</VRTRasterBand></VRTDataset>'
    )


def sheet(name):
    return f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename></SimpleSource>'


@pytest.fixture
def server(monkeypatch):
    """The address of a local port, which nothing may have called by the end of the test."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        assert not select.select([listening], [], [], 0)[0]


def test_no_file_leads_to_the_network(make, server):
    remote = vrt(sheet(f"/vsicurl/{server}/a.tif"))
    service = f"<GDAL_WMTS><GetCapabilitiesUrl>{server}/wmts</GetCapabilitiesUrl></GDAL_WMTS>"
    overview = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">/vsicurl/{server}/o.tif</MDI></Metadata>'
    mask = remote.replace("<SRS>", '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata><SRS>')
    make.raster("real.tif", (40, 40))
    with rasterio.open("real.tif") as raster, WarpedVRT(raster, crs="EPSG:4326") as warped:
        rasterio.shutil.copy(warped, "warped.vrt", driver="VRT")
    start, _, end = Path("warped.vrt").read_text().partition("<SourceSRS>")
    cases = {
        "remote.tif": remote,
        "address.vrt": vrt(sheet(f"{server}/a.tif")),
        "nested.vrt": vrt(sheet("remote.tif")),
        "attribute.vrt": vrt(f'<SimpleSource sourcefilename="/vsicurl/{server}/a.tif"/>'),
        "service.jpg": service,
        "service-as-sheet.vrt": vrt(sheet("service.jpg")),
        "crs.vrt": f"{start}<SourceSRS>{server}/crs{end[end.index('</SourceSRS>') :]}",
        "masked.tif.msk": mask,
        "shrunk.tif.ovr": vrt(sheet(f"/vsicurl/{server}/a.tif"), size=10),
        "noted.tif.aux.xml": f"<PAMDataset>{overview}</PAMDataset>",
        "masked-sheet.vrt": vrt(sheet("masked.tif")),
    }
    for name in ("masked.tif", "shrunk.tif", "noted.tif"):
        make.raster(name, (40, 40))
    for name, text in cases.items():
        Path(name).write_text(text)
    for name in cases:
        with pytest.raises(InputError):
            pixels_of(".".join(name.split(".")[:2]), shrink=4)


def test_an_empty_file_is_called_empty(here):
    Path("a.jpg").touch()
    with pytest.raises(InputError, match="the file is empty"):
        pixels_of("a.jpg")


@pytest.mark.skipif(os.name != "posix", reason="needs a device with a path")
def test_a_device_or_pipe_is_not_read(here):
    Path("a.jpg").symlink_to(os.devnull)
    with pytest.raises(InputError, match="not an ordinary file"):
        pixels_of("a.jpg")


def test_a_georeference_with_nan_is_refused(make):
    make.raster("a.tif", (40, 40), corner=(np.nan, 3_400_000))
    with pytest.raises(InputError, match="not made of numbers"):
        read_frame(Path("a.tif"))


@pytest.mark.parametrize("name", ["lzw.gtiff", "baseline.jpg"])
def test_a_vrt_with_a_sheet_cut_short_is_refused(make, name):
    data = write(make, name)
    Path(name).write_bytes(data[: len(data) * 2 // 3] + b"\xff\xd9")
    Path("a.vrt").write_text(vrt(sheet(name), size=70))
    with pytest.raises(InputError, match=f"cut short.*{name}"):
        pixels_of("a.vrt")


def test_a_vrt_reads_nothing_outside_its_folder(make):
    make.raster("private.tif", (40, 40))
    Path("given").mkdir()
    raw = '<SourceFilename relativeToVRT="1">notes.txt</SourceFilename>'
    Path("given/notes.txt").write_text("words " * 400)
    cases = {
        "outside its own folder": [vrt(sheet("../private.tif")), vrt(sheet(Path("private.tif").absolute()))],
        "not a file here": [vrt(sheet("lost.tif"))],
        "not read from a VRT": [
            vrt("", 'subClass="VRTDerivedRasterBand"'),
            vrt(raw, 'subClass="VRTRawRasterBand"'),
            vrt("<PixelFunctionCode/>"),
        ],
        "though a raster takes pixels from it": [vrt(sheet("notes.txt"))],
        "not a readable VRT": ['<!DOCTYPE a [<!ENTITY e "private.tif">]>' + vrt(sheet("&e;"))],
        "nested past": [vrt(sheet("a.vrt")), vrt("<MaskBand>" * 5000 + "</MaskBand>" * 5000)],
    }
    if os.name != "nt":
        Path("given/link.tif").symlink_to("../private.tif")
        cases["outside its own folder"].append(vrt(sheet("link.tif")))
    for cause, texts in cases.items():
        for text in texts:
            Path("given/a.vrt").write_text(text)
            with pytest.raises(InputError, match=cause):
                pixels_of("given/a.vrt")


_CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from pwd_cli.data import main
main(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_files_past_a_limit_are_refused_quickly_in_little_memory(make):
    def sparse(name, side, count=1, **layout):
        rasterio.open(name, "w", "GTiff", side, side, count, dtype="uint16", sparse_ok=True, **layout).close()

    def jpeg(name, side, size):
        start = photo.index(b"\xff\xc0") + 5
        Path(name).write_bytes(photo[:start] + struct.pack(">HH", side, side) + photo[start + 4 :])
        os.truncate(name, size)

    photo, scans = write(make, "baseline.jpg"), write(make, "progressive.jpg")
    jpeg("pixels.jpg", 60_000, 10**7)
    jpeg("hollow.jpg", 22_000, len(photo))
    jpeg("bytes.jpg", 100, 2 * 10**9)
    Path("scans.jpg").write_bytes(scans[:-2] + scans[scans.rindex(b"\xff\xda") : -2] * 600 + b"\xff\xd9")
    Path("tags.jpg").write_bytes(photo[:2] + (b"\xff\xef\xff\xff" + bytes(65_533)) * 250 + photo[2:])
    rasterio.open("side.tif", "w", "GTiff", 500_001, 1, 1, dtype="uint8", sparse_ok=True).close()
    sparse("pixels.tif", 400_000, tiled=True, blockxsize=4096, blockysize=4096, compress="deflate")
    sparse("block.tif", 30_000, blockysize=30_000, compress="deflate")
    sparse("bands.tif", 16, 2000)
    sparse("bytes.tif", 16)
    os.truncate("bytes.tif", 10**12 + 1)
    Path("bytes.vrt").write_text(vrt(""))
    os.truncate("bytes.vrt", 10**10)
    for level in range(4):  # a billion sheets, written out
        Path(f"level{level}.vrt").write_text(vrt(sheet(f"level{level - 1}.vrt" if level else "baseline.jpg") * 180))
    causes = {
        "pixels.jpg": "500 million",
        "hollow.jpg": "too short",
        "bytes.jpg": "1 GB",
        "scans.jpg": "500 scans",
        "tags.jpg": "16 MB of metadata",
        "side.tif": "500,000 a side",
        "pixels.tif": "50 gigapixels",
        "block.tif": "one block",
        "bands.tif": "1,024",
        "bytes.tif": "1 TB",
        "bytes.vrt": "64 MB",
        "level3.vrt": "64 MB",
    }
    command = [sys.executable, "-c", _CAPPED, "tile", *causes, "--json"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    for name in ("bytes.jpg", "bytes.tif", "bytes.vrt"):
        Path(name).unlink()
    assert ended.returncode == 1 and ended.stderr.startswith("Error: ") and "Traceback" not in ended.stderr
    found = {Path(problem["file"]).name: problem["cause"] for problem in json.loads(ended.stdout)["problems"]}
    found["level3.vrt"] = found.pop("level2.vrt")
    assert {name: cause for name, cause in causes.items() if cause in found[name]} == causes, found


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_jobs_past_a_limit_are_refused_quickly_in_little_memory(make):
    for name, size in {"wide.tif": (65_501, 16), "large.tif": (15_000, 15_000), "tiles.tif": (40_000, 40_000)}.items():
        rasterio.open(name, "w", "GTiff", *size, 3, dtype="uint8", sparse_ok=True, tiled=True).close()
    make.raster("coarse.tif", (40, 40), pixel=2.1)
    for command, causes in {
        "convert wide.tif large.tif": ["too large to add uncut"] * 2,
        "tile tiles.tif --size 32 --overlap 0": ["1,562,500 tiles, past the limit of 1,000,000"],
        "tile coarse.tif --gsd 0.1": ["more than 20 times"],
    }.items():
        arguments = [sys.executable, "-c", _CAPPED, *command.split(), "--json"]
        ended = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
        assert ended.returncode == 1 and "Traceback" not in ended.stderr and ended.stdout, ended.stderr
        found = [problem["cause"] for problem in json.loads(ended.stdout)["problems"]]
        assert len(found) == len(causes) and all(map(str.__contains__, found, causes)), found
