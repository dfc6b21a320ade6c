"""Label files of every format: finding them, pairing them with images, reading and writing them."""

from pwd_data.formats import coco, yolo
from pwd_data.formats.finding import find_inputs
from pwd_data.formats.inputs import Input, Inputs
from pwd_data.formats.options import LabelOptions

__all__ = ["Input", "Inputs", "LabelOptions", "coco", "find_inputs", "yolo"]
