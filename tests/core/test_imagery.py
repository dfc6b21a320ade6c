import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from pwd_data.errors import InputError
from pwd_data.imagery import Tile, open_scene
from pwd_data.imagery.banded_jpeg import BandedEncoder
from pwd_data.imagery.buffers import borrow
from pwd_data.imagery.jpeg import encode_jpeg, read_jpeg
from pwd_data.windows import Window, tile_windows


def whole(scene):
    return next(scene.read([Window(0, 0, scene.width, scene.height)]))


def deep(*levels, size=(60, 80), dtype=np.uint16):
    noise = np.random.default_rng(0).integers(0, 300, size)
    return np.stack([noise + level for level in levels]).astype(dtype)


@given(
    st.integers(20, 300),
    st.integers(20, 300),
    st.integers(0, 40),
    st.integers(1, 3),
    st.sampled_from([{}, {"blockysize": 7}, {"tiled": True, "blockxsize": 32, "blockysize": 48}, {"bigtiff": "yes"}]),
    st.integers(1, 3),
)
def test_tiles_hold_exactly_the_scenes_pixels(make, monkeypatch, width, height, overlap, workers, layout, every):
    monkeypatch.setattr("pwd_data.imagery.raster._CHUNK_PIXELS", 2000)
    monkeypatch.setattr("pwd_data.imagery.raster._CHUNK_WIDTH", 50)
    monkeypatch.setattr("pwd_data.imagery.raster._PIECE_WIDTH", 128)
    pixels = make.raster("a.tif", (width, height), compress="lzw", **layout).transpose(1, 2, 0)
    scene, windows = open_scene(Path("a.tif")), tile_windows(width, height, 64, overlap)[::every]
    seen = []
    for piece in scene.pieces(windows, workers):
        for tile in scene.read(piece):
            np.testing.assert_array_equal(tile.pixels, pixels[tile.window.slices])
            seen.append(tile.window)
    assert sorted(seen) == sorted(windows)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_come_out_upright(make, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    make.image(f"a.{suffix}", 90, 50, exif=exif)
    with Image.open(f"a.{suffix}") as image:
        expected = np.asarray(ImageOps.exif_transpose(image), int)
    pixels = whole(open_scene(Path(f"a.{suffix}"))).pixels
    assert pixels.shape == expected.shape and abs(pixels - expected).max() <= 2


def test_images_are_read_by_content(make):
    pixels = make.image("a.png", 50, 40)
    Path("a.png").rename("a.jpg")
    np.testing.assert_array_equal(whole(open_scene(Path("a.jpg"))).pixels, pixels)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "jpg"), ("CMYK", "jpg"), ("P", "png"), ("RGBA", "png"), ("L", "png")]
)
def test_colour_modes(make, mode, suffix):
    Image.fromarray(make.pixels(50, 40)).convert(mode).save(f"a.{suffix}")
    with Image.open(f"a.{suffix}") as image:
        assert abs(whole(open_scene(Path(f"a.{suffix}"))).pixels - np.asarray(image.convert("RGB"), int)).max() <= 2


@pytest.mark.parametrize(
    ("count", "dtype", "descriptions", "asked", "bands"),
    [
        (4, "uint16", None, None, (3, 2, 1)),
        (6, "float32", None, None, (3, 2, 1)),
        (3, "uint16", None, None, (1, 2, 3)),
        (4, "uint8", None, None, (1, 2, 3)),
        (1, "int16", None, None, (1, 1, 1)),
        (4, "uint16", None, (4, 3, 2), (4, 3, 2)),
        (4, "uint16", ["Red", "Green", "Blue", "NIR"], None, (1, 2, 3)),
        (5, "uint16", ["coastal blue", "blue", "green", "red", "red edge"], None, (4, 3, 2)),
        (4, "uint16", ["B1", "B2", "B3", "B4"], None, (3, 2, 1)),
    ],
)
def test_band_choice(make, count, dtype, descriptions, asked, bands):
    make.raster("a.tif", deep(*[100] * count, dtype=dtype), photometric="rgb" if count > 2 else "minisblack")
    if descriptions:
        with rasterio.open("a.tif", "r+") as raster:
            raster.descriptions = descriptions
    assert open_scene(Path("a.tif"), asked).rendering.bands == bands


@pytest.mark.parametrize(("last", "bands"), [(65535, (1, 2, 3)), (None, (3, 2, 1))])
def test_a_band_tagged_alpha_is_a_mask_only_if_it_looks_like_one(make, last, bands):
    values = deep(100, 200, 300, 3000)
    values[3] = last or values[3]
    make.raster("a.tif", values)
    with rasterio.open("a.tif", "r+") as raster:
        raster.colorinterp = [ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha]
    assert open_scene(Path("a.tif")).rendering.bands == bands


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata"),
    [
        ("float32", float(np.finfo("f4").min), float(np.finfo("f4").min)),
        ("uint16", 65535, 65535),
        ("uint16", 0, None),
        ("int16", -32768, None),
        ("float32", -9999, None),
        ("int16", -9999, -9999),
        ("float32", np.nan, None),
    ],
)
def test_a_border_does_not_change_the_stretch(make, dtype, fill, nodata):
    values = deep(500, 700, 600, 2000, dtype=dtype)
    make.raster("plain.tif", values)
    make.raster("bordered.tif", np.pad(values, ((0, 0), (0, 0), (90, 0)), constant_values=fill), nodata=nodata)
    plain, bordered = open_scene(Path("plain.tif")), open_scene(Path("bordered.tif"))
    assert plain.rendering == bordered.rendering
    np.testing.assert_array_equal(whole(bordered).pixels[:, 90:], whole(plain).pixels)
    assert not whole(bordered).pixels[:, :90].any()


def test_a_red_crown_stays_red_and_the_canopy_green(make):
    random = np.random.default_rng(0)
    light = random.uniform(0.2, 1, (200, 200))
    values = np.stack([light * level + 200 for level in (300, 700, 400, 3000)])
    values[:3, :5, :5] = np.reshape([450, 650, 1300], (3, 1, 1))
    make.raster("a.tif", values.astype(np.uint16))
    pixels = whole(open_scene(Path("a.tif"))).pixels.astype(int)
    red, green, blue = pixels[10:].mean(axis=(0, 1))
    assert green > 1.5 * red > 1.5 * blue
    assert pixels[0, 0, 0] > 1.5 * pixels[0, 0, 1]


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_canopy_beside_bright_roofs_is_not_dark_and_crowns_keep_their_hue(make, dtype):
    light = np.random.default_rng(0).uniform(0, 1, (200, 200))
    light[-4:] = 0
    values = np.stack([light * level + 200 for level in (300, 700, 400, 3000)])
    values[:, 10:20] = 9000
    values[:3, 0, :3] = 200 + np.outer([1, 2, 4], [50, 200, 450])  # one orange, from shade to full sun
    make.raster("a.tif", values.astype(dtype))
    pixels = whole(open_scene(Path("a.tif"))).pixels.astype(float)
    assert 85 < np.median(pixels[..., 1]) < 105
    crowns = pixels[0, :3]
    assert crowns / crowns[:, :1] == pytest.approx(np.tile([1, 0.5, 0.25], (3, 1)), abs=0.02)
    assert crowns[0, 0] < crowns[1, 0] < crowns[2, 0] < 255


@pytest.mark.parametrize("kind", ["nodata", "alpha", "mask"])
def test_tiles_without_valid_pixels_are_skipped(make, kind):
    values = make.pixels(192, 64).transpose(2, 0, 1).copy()
    valid = np.zeros((64, 192), np.uint8)
    valid[:, :64] = valid[63, 127] = 255
    if kind == "alpha":
        make.raster("a.tif", np.vstack([values, valid[None]]), photometric="rgb", alpha="yes")
    elif kind == "nodata":
        make.raster("a.tif", np.where(valid, values, 255).astype(np.uint8), nodata=255)
    else:
        make.raster("a.tif", values)
        with rasterio.open("a.tif", "r+") as raster:
            raster.write_mask(valid)
    assert [tile.window.x for tile in open_scene(Path("a.tif")).read(tile_windows(192, 64, 64, 0))] == [0, 64]


@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "deep.tif"])
@pytest.mark.parametrize("fill", [0, 255])
def test_tiles_of_an_undeclared_border_are_skipped(make, name, fill):
    pixels = np.full((64, 256, 3), fill, np.uint8)
    pixels[:, :64] = make.pixels(64, 64)
    pixels[40:43, 100:103] = 120  # a speck of ground
    pixels[:, 128:192] = abs(fill - 9)  # deep shadow or snow
    if name == "deep.tif":
        make.raster(
            name, np.where(pixels == fill, fill * 257, 1000 + pixels.astype(int)).transpose(2, 0, 1).astype(np.uint16)
        )
    else:
        Image.fromarray(pixels).save(name)
    kept = [tile.window.x for tile in open_scene(Path(name)).read(tile_windows(256, 64, 64, 0))]
    assert kept[:2] == [0, 64] and 192 not in kept and (128 in kept or name == "deep.tif")


def test_resampling_is_in_metres_for_a_scene_in_degrees(make):
    make.raster("a.tif", (400, 400), crs="EPSG:4326", corner=(111, 60), pixel=1e-6)
    scene = open_scene(Path("a.tif"))
    scene.resample(0.2)
    assert (scene.width, scene.height) == (112, 223)  # a degree is 55.8 km across and 111.4 km down at 60° north
    assert scene.gsd == pytest.approx(0.2, rel=0.01)


@pytest.mark.parametrize("gsd", [0.04, 0.27])
@pytest.mark.parametrize("layout", [{}, {"tiled": True, "blockxsize": 32, "blockysize": 32}])
def test_resampled_tiles_fit_together_however_they_are_dealt(make, monkeypatch, gsd, layout):
    make.raster("a.tif", (300, 280), **layout)
    scene = open_scene(Path("a.tif"))
    scene.resample(gsd)
    at_once = whole(scene).pixels.astype(int)
    monkeypatch.setattr("pwd_data.imagery.raster._CHUNK_PIXELS", 1500)
    monkeypatch.setattr("pwd_data.imagery.raster._CHUNK_WIDTH", 90)
    expected, windows = whole(scene).pixels, tile_windows(scene.width, scene.height, 64, 10)
    assert abs(expected - at_once).max() <= 2
    for piece in (*scene.pieces(windows, 2), windows[-1:]):
        for tile in scene.read(piece):
            np.testing.assert_array_equal(tile.pixels, expected[tile.window.slices])


def test_web_mercator_and_rotated_pixels_are_measured_on_the_ground(make):
    turned = Affine.translation(12_000_000, 8_399_738) * Affine.rotation(30) * Affine.scale(1, -2)  # 60° north
    make.raster("a.tif", (40, 40), crs="EPSG:3857", transform=turned)
    assert open_scene(Path("a.tif")).source_pixel_m == pytest.approx((0.5, 1.0), rel=0.01)


def test_world_files_and_control_points(make):
    make.image("a.jpg", 50, 40)
    Path("a.jgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n3399999.75\n")
    place = open_scene(Path("a.jpg")).frame.georeference
    assert (place.crs, place.to_map((0, 0)).tolist()) == (None, [500_000, 3_400_000])
    Path("a.prj").write_text(rasterio.CRS.from_epsg(32649).to_wkt(version="WKT1_ESRI"))
    assert open_scene(Path("a.jpg")).gsd == pytest.approx(0.5, rel=0.001)

    points = [GroundControlPoint(row, col, 111 + col / 1e5, 30 - row / 1e5) for row in (0, 40) for col in (0, 50)]
    make.raster("b.tif", (50, 40), transform=None, crs="EPSG:4326", gcps=points)
    assert open_scene(Path("b.tif")).frame.georeference.to_lonlat((10, 20)) == pytest.approx(
        [111.0001, 29.9998], abs=1e-8
    )


def test_a_vrt_reads_its_sheets_and_misses_none(make):
    bands = make.raster("a.tif", (50, 40))
    rasterio.shutil.copy("a.tif", "a.vrt", driver="VRT")
    np.testing.assert_array_equal(whole(open_scene(Path("a.vrt"))).pixels, bands.transpose(1, 2, 0))
    Path("a.tif").unlink()
    with pytest.raises(InputError, match=r"a\.tif"):
        open_scene(Path("a.vrt"))


def test_nested_and_reprojected_vrts_read_as_gdal_reads_them(make):
    Path("sheets").mkdir()
    make.raster("sheets/a.tif", (90, 70), nodata=0)
    with rasterio.open("sheets/a.tif") as raster, WarpedVRT(raster, crs="EPSG:4326") as warped:
        rasterio.shutil.copy(warped, "sheets/warped.vrt", driver="VRT")
        size, expected = (warped.width, warped.height), warped.read(2)
    Path("a.vrt").write_text(
        '<VRTDataset rasterXSize="{}" rasterYSize="{}"><VRTRasterBand dataType="Byte" band="1"><SimpleSource>'
        '<SourceFilename relativeToVRT="1">sheets\\warped.vrt</SourceFilename><SourceBand>2</SourceBand>'
        "</SimpleSource></VRTRasterBand></VRTDataset>".format(*size)
    )
    scene = open_scene(Path("a.vrt"))
    np.testing.assert_array_equal(whole(scene).pixels[..., 0], expected)
    assert [file.name for file in scene.files] == ["a.vrt", "warped.vrt", "a.tif"]


def test_a_changed_sheet_is_a_changed_scene(make, pwd_data):
    make.raster("a.tif", (50, 40))
    rasterio.shutil.copy("a.tif", "a.vrt", driver="VRT")
    statuses = [pwd_data("tile", "a.vrt", "--json").json["scenes"][0]["status"] for _ in range(2)]
    bands = make.raster("a.tif", (50, 40))
    statuses.append(pwd_data("tile", "a.vrt", "--json").json["scenes"][0]["status"])
    assert statuses == ["added", "unchanged", "updated"]
    (tile,) = Path("dataset/images").rglob("*.jpg")
    assert abs(read_jpeg(tile) - bands.transpose(1, 2, 0).astype(int)).mean() < 2


def test_impossible_sizes_and_places_are_refused(make):
    Path("huge.vrt").write_text(
        '<VRTDataset rasterXSize="900000" rasterYSize="900000"><VRTRasterBand dataType="UInt16" band="1"/></VRTDataset>'
    )
    with pytest.raises(InputError, match="past the limit"):
        open_scene(Path("huge.vrt"))
    make.raster("a.tif", (40, 40), crs="EPSG:4326")
    with pytest.raises(InputError, match="impossible in its CRS"):
        open_scene(Path("a.tif"))


def test_borrowed_memory_is_lent_again_only_when_nothing_refers_to_it():
    view = borrow(2**25).reshape(-1, 4)[5:]
    address = view.base.ctypes.data
    other = borrow(2**25)
    assert not np.shares_memory(view, other)
    del view
    assert borrow(2**25).ctypes.data == address


@pytest.mark.parametrize("subsampling", ["444", "422", "420"])
@pytest.mark.parametrize(("width", "size"), [(700, 640), (77, 1280)])
def test_tiles_joined_from_shared_bands_decode_like_whole_ones(subsampling, width, size):
    pixels = np.random.default_rng(0).integers(0, 256, (3 * size - 300, width, 3), np.uint8)
    encoder, windows = BandedEncoder(subsampling), tile_windows(width, len(pixels), size, 128)
    assert any(0 < window.y < size and window.y % 128 == 0 for window in windows)
    for window in windows:
        joined = encoder.encode(Tile(window, pixels[window.slices]))
        expected = simplejpeg.decode_jpeg(encode_jpeg(pixels[window.slices], subsampling))
        np.testing.assert_array_equal(simplejpeg.decode_jpeg(joined, strict=True), expected)
        assert Image.open(io.BytesIO(joined)).size == (window.width, window.height)


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2"])
def test_a_photos_colour_is_not_blurred_twice(make, subsampling):
    noise = np.random.default_rng(0).integers(60, 200, (64, 64, 3), np.uint8)
    Image.fromarray(noise).resize((128, 128)).save("a.jpg", quality=95, subsampling=subsampling)
    scene, windows = open_scene(Path("a.jpg")), [Window(6, 6, 100, 100)]
    seen = next(scene.read(windows)).pixels.astype(int)  # as `predict` does

    def error(to_encode):
        jpeg = encode_jpeg(next(scene.read(windows, to_encode)).pixels, scene.subsampling)
        return abs(simplejpeg.decode_jpeg(jpeg) - seen).mean()

    assert error(True) < 0.8 * error(False)


def test_gdals_cache_stays_small_until_the_last_reader_has_done(make):
    from rasterio.env import get_gdal_config

    from pwd_data.imagery.gdal import CACHE_BYTES
    from pwd_data.imagery.raster_file import open_raster

    make.raster("a.tif", (40, 40))
    before, reading = get_gdal_config("GDAL_CACHEMAX"), open_raster(Path("a.tif"))
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(reading.__enter__).result()
        with open_raster(Path("a.tif")):
            other_thread.submit(reading.__exit__, None, None, None).result()
            assert get_gdal_config("GDAL_CACHEMAX") == CACHE_BYTES
    assert get_gdal_config("GDAL_CACHEMAX") == before != CACHE_BYTES
