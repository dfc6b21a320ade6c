"""Handing a GIS file to GDAL, which goes by content and has formats that can name other files or servers."""

import io
import re
import shutil
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np
import shapely

from pwd_data.errors import InputError
from pwd_data.formats.drawing import MAX_LABELS, check_count
from pwd_data.formats.xml_files import parse_xml
from pwd_data.text import MB, ZIP_ERRORS, check_size, decode, encoding_error, read_bytes

MAX_KML_BYTES = 256 * MB
EXPORT_AGAIN = "Export it again from a GIS, as a GeoPackage."
_SIGNATURES = {".gpkg": ("GeoPackage", b"SQLite format 3\0"), ".shp": ("Shapefile", b"\0\0\x27\x0a")}
_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg", ".gpkg-wal")
_URL_MARKS = re.compile("[!;?]")  # pyogrio reads a path with these as an address or an archive's member
_SNIFFED_BYTES = 16_384

RawLayer = tuple[str, np.ndarray, dict[str, list[Any]], str | None]  # name, geometries, fields, CRS


def read_gdal_layers(file: Path, encoding: str | None) -> list[RawLayer]:
    from pyogrio import errors, list_layers, raw

    suffix, layers = file.suffix.lower(), []
    try:
        # A .cpg states the encoding. Without one, GDAL would take Chinese for Latin-1.
        codec = (encoding or "utf-8") if suffix == ".shp" and not _companion(file, ".cpg") else None
        with _checked_source(file, encoding) as source, warnings.catch_warnings(action="ignore"):
            for index, (name, kind) in enumerate(list_layers(source)):
                if kind is None or (suffix == ".gpx" and name != "waypoints"):
                    continue
                meta, _, shapes, values = raw.read(source, index, codec, max_features=MAX_LABELS + 1, force_2d=True)
                check_count(file, len(shapes))
                fields = {field: column.tolist() for field, column in zip(meta["fields"], values, strict=True)}
                name = file.stem if name.startswith("pyogrio_") else name  # GDAL names a nameless one after its buffer
                layers.append((name, shapely.from_wkb(shapes, on_invalid="fix"), fields, meta["crs"]))
    except UnicodeError as error:
        raise encoding_error(file, encoding) from error
    except UnboundLocalError as error:  # how pyogrio fails on a CRS whose name is not UTF-8
        raise InputError(file, "the text of its CRS is not UTF-8", "Save the .prj file as UTF-8.") from error
    except (errors.DataSourceError, errors.DataLayerError, *ZIP_ERRORS, OSError, ValueError) as error:
        raise InputError(file, f"the layer cannot be read ({str(error)[:300]})", EXPORT_AGAIN) from error
    return layers


def _companion(file: Path, suffix: str) -> Path | None:
    return next(filter(Path.is_file, map(file.with_suffix, (suffix, suffix.upper()))), None)


@contextmanager
def _checked_source(file: Path, encoding: str | None) -> Iterator[Path | bytes]:
    suffix = file.suffix.lower()
    if suffix not in _SIGNATURES:
        yield _plain_xml(file, encoding)
        return
    name, signature = _SIGNATURES[suffix]
    with file.open("rb") as opened:
        if not opened.read(16).startswith(signature):
            raise ValueError(f"it is not a {name}")
    for companion in (".shx", ".dbf") if suffix == ".shp" else ():
        if not _companion(file, companion):
            raise InputError(file, f"its {companion} file is missing", "Copy all files of the same name together.")
    if not _URL_MARKS.search(str(file)):
        yield file
        return
    with TemporaryDirectory() as folder:
        for part in filter(None, (file, *(_companion(file, each) for each in _COMPANIONS))):
            shutil.copyfile(part, Path(folder, _URL_MARKS.sub("_", part.name)))
        yield Path(folder, _URL_MARKS.sub("_", file.name))


def _plain_xml(file: Path, encoding: str | None) -> bytes:
    """KML or GPX in UTF-8. GDAL picks a driver by the first few thousand bytes, so those are ours alone."""
    data = read_bytes(file, MAX_KML_BYTES)
    if file.suffix.lower() == ".kmz":
        archive = zipfile.ZipFile(io.BytesIO(data))
        (member,) = [each for each in archive.infolist() if each.filename.lower().endswith(".kml")]
        check_size(file, member.file_size, MAX_KML_BYTES)
        with archive.open(member) as opened:
            data = opened.read(member.file_size)
    given = parse_xml(file, decode(file, data, encoding))
    for element in given.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key: value for key, value in element.items() if "}" not in key}  # or the root declares theirs
    if given.tag not in ("kml", "gpx"):
        raise ValueError("it is not KML or GPX")
    root = Element(given.tag, {"version": "1.1"} if given.tag == "gpx" else {})
    root.text = " " * _SNIFFED_BYTES
    root.extend(given)
    return tostring(root, "utf-8")
