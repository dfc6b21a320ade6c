"""The work done on pixels, in pieces that any worker can take. It writes image files and never the store."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from pwd_data.files import sidecar_of
from pwd_data.imagery import Georeference, Scene
from pwd_data.imagery.banded_jpeg import BandedEncoder
from pwd_data.imagery.photo import Photo
from pwd_data.imagery.preview import Patch, Preview
from pwd_data.windows import Window


@dataclass(frozen=True)
class Piece:
    scene: Scene
    files: dict[Window, Path]  # row by row
    preview: Preview | None = None


@dataclass
class Cut:
    written: list[Window] = field(default_factory=list)  # the others held no valid pixel
    patches: list[Patch] = field(default_factory=list)


def cut_piece(piece: Piece) -> Cut:
    scene, done = piece.scene, Cut()

    def write(window: Window, jpeg: bytes) -> None:
        piece.files[window].write_bytes(jpeg)
        if place := scene.frame.georeference:
            across, down = scene.scale
            text = _georeference_xml(place.for_window(window.x * across, window.y * down, across, down))
            sidecar_of(piece.files[window]).write_bytes(text.encode())
        done.written.append(window)

    everything = Window(0, 0, scene.width, scene.height)
    if isinstance(scene, Photo) and everything in piece.files and (jpeg := scene.ready_jpeg()):
        write(everything, jpeg)
        return done
    # A camera that halved its colour resolution left nothing for a finer tile to keep.
    encoder = BandedEncoder(scene.subsampling)
    for tile in scene.read(list(piece.files), to_encode=True):
        write(tile.window, encoder.encode(tile))
        if piece.preview:
            done.patches.append(piece.preview.shrink(tile))
    return done


def _georeference_xml(place: Georeference) -> str:
    """GDAL's sidecar format, which QGIS and ArcGIS read too."""
    a, b, c, d, e, f = place.transform
    crs = f"<SRS>{escape(place.crs, quote=False)}</SRS>" if place.crs else ""
    return f"<PAMDataset>{crs}<GeoTransform>{c!r}, {a!r}, {b!r}, {f!r}, {d!r}, {e!r}</GeoTransform></PAMDataset>\n"
