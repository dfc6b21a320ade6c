"""Writing a VRT out again with only what describes a mosaic, so that GDAL follows no name that we have not seen.

A VRT can also name web addresses, any file as raw pixels, and code to run. GDAL's XML parser is not Python's, ignores
case and takes attributes for elements, so it gets our copy and never the user's file.
"""

import re
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, tostring

from defusedxml import DefusedXmlException, ElementTree

from pwd_data.errors import InputError

MAX_VRT_BYTES = 64 * 10**6  # with the VRTs inside it written out
_MAX_ELEMENT_DEPTH = 16
EXPORT_REMEDY = "Export it as a GeoTIFF."

# What gdalbuildvrt, gdal_translate, gdalwarp and gdal_pansharpen write, as elements or attributes.
_HARMLESS = """
    vrtdataset rasterxsize rasterysize geotransform dataaxistosrsaxismapping coordinateepoch gcplist gcp id info pixel
    line x y z projection metadata domain mdi key vrtrasterband datatype band blockxsize blockysize maskband
    description unittype offset scale nodatavalue hidenodatavalue colorinterp colortable entry c1 c2 c3 c4
    simplesource complexsource averagedsource nodatafrommasksource resampling name sourceband sourceproperties srcrect
    dstrect xoff yoff xsize ysize scaleoffset scaleratio nodata usemaskband lut exponent clip srcmin srcmax dstmin
    dstmax colortablecomponent maskvaluethreshold remappedvalue
    gdalwarpoptions warpmemorylimit resamplealg workingdatatype option transformer approxtransformer maxerror
    basetransformer genimgprojtransformer srcgeotransform srcinvgeotransform dstgeotransform dstinvgeotransform
    reprojecttransformer reprojectiontransformer options bandlist bandmapping src dst srcnodatareal srcnodataimag
    dstnodatareal dstnodataimag srcalphaband dstalphaband cutline cutlineblenddist
    pansharpeningoptions algorithm algorithmoptions weights numthreads bitdepth spatialextentadjustment panchroband
    spectralband dstband
"""
_HARMLESS_NAMES = frozenset(_HARMLESS.split())
_UNUSED = {"overview", "overviewlist", "histograms", "categorynames", "gdalrasterattributetable", "openoptions"}
_KINDS = re.compile(r"VRT(Sourced|Warped|Pansharpened)(Dataset|RasterBand)")
_SPELT_OUT_CRS = re.compile(r"\s*([A-Z_]+\[|EPSG:\d|\+proj=|$)", re.IGNORECASE)  # not a file or address to look up


def rewrite_vrt(path: Path, vet_sheet: Callable[[Path], str]) -> str:
    """The VRT's XML, with each sheet's name replaced by what `vet_sheet` gives for its real path."""
    folder, size = path.resolve().parent, path.stat().st_size

    def check_size() -> None:
        if size > MAX_VRT_BYTES:
            raise InputError(path, f"it is past a VRT's limit of {MAX_VRT_BYTES // 10**6} MB", "Build smaller ones.")

    def clean(element: Element, depth: int) -> None:
        nonlocal size
        if element.tag.lower() in ("sourcefilename", "sourcedataset"):
            sheet = vet_sheet(_sheet_path(path, folder, element))
            element.clear()
            element.text, size = sheet, size + len(sheet)
            check_size()
            return
        if depth > _MAX_ELEMENT_DEPTH:
            raise InputError(path, f"its elements are nested past {_MAX_ELEMENT_DEPTH} levels", EXPORT_REMEDY)
        if unknown := _unknown_part(element):
            raise InputError(path, f"it uses {unknown}, which is not read from a VRT", EXPORT_REMEDY)
        element[:] = [child for child in element if _is_used(child)]
        for child in element:
            clean(child, depth + 1)

    check_size()
    try:
        root = ElementTree.fromstring(path.read_bytes())
    except (ParseError, DefusedXmlException, ValueError, LookupError) as error:
        raise InputError(path, f"it is not a readable VRT ({error})", "Build the VRT again.") from error
    clean(root, 0)
    return tostring(root, "unicode")


def _is_used(element: Element) -> bool:
    name = element.tag.lower()
    return element.get("domain") == "RPC" if name == "metadata" else name not in _UNUSED


def _unknown_part(element: Element) -> str | None:
    if element.tag.lower() in ("srs", "sourcesrs", "targetsrs"):
        if len(element) or not _SPELT_OUT_CRS.match(element.text or ""):
            return "a CRS that is not spelt out"
    elif element.tag.lower() not in _HARMLESS_NAMES:
        return element.tag
    for name, value in element.items():
        if name.lower() not in _HARMLESS_NAMES and not (name == "subClass" and _KINDS.fullmatch(value)):
            return f'{name}="{value[:80]}"'
    return None


def _sheet_path(vrt: Path, folder: Path, element: Element) -> Path:
    name = (element.text or "").strip().replace("\\", "/")
    is_relative = any(key.lower() == "relativetovrt" and value != "0" for key, value in element.items())
    # On Windows, even resolving //host/share would reach out to that host.
    is_elsewhere = name.startswith("//") and not Path(name).is_relative_to(folder.anchor if folder.drive else folder)
    sheet = Path(name) if is_elsewhere else (folder / name if is_relative else Path(name)).resolve()
    if not sheet.is_relative_to(folder):
        remedy = "Build the VRT in a folder that holds all its sheets, or name the sheets themselves."
        raise InputError(vrt, f"it names {name}, which is outside its own folder", remedy)
    if not sheet.is_file():  # GDAL would leave a missing sheet blank
        raise InputError(vrt, f"it needs {name}, which is not a file here", "Restore it or build the VRT again.")
    return sheet
