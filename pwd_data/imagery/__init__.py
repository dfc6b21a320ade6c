"""Photos and rasters behind one Scene interface. Importing this package loads no GIS library."""

from pwd_data.imagery.georeference import Georeference
from pwd_data.imagery.opening import IMAGE_SUFFIXES, open_scene, read_frame
from pwd_data.imagery.rendering import Rendering
from pwd_data.imagery.scene import Frame, Scene, Tile

__all__ = ["IMAGE_SUFFIXES", "Frame", "Georeference", "Rendering", "Scene", "Tile", "open_scene", "read_frame"]
