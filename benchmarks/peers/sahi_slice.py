"""SAHI's slicer, which has no quality setting and writes at Pillow's 75. Usage: sahi_slice.py FOLDER OUT"""

import sys
from pathlib import Path

from grid import OVERLAP, SIZE
from sahi.slicing import slice_image

for photo in sorted(Path(sys.argv[1]).glob("*.jpg")):
    slice_image(
        str(photo),
        output_file_name=photo.stem,
        output_dir=sys.argv[2],
        slice_height=SIZE,
        slice_width=SIZE,
        overlap_height_ratio=OVERLAP / SIZE,
        overlap_width_ratio=OVERLAP / SIZE,
        out_ext=".jpg",
    )
