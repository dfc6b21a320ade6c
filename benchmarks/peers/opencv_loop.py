"""The loop that people write for photos: read, slice, write at quality 95. Usage: opencv_loop.py FOLDER OUT"""

import sys
from pathlib import Path

import cv2
from grid import SIZE, corners

for photo in sorted(Path(sys.argv[1]).glob("*.jpg")):
    pixels = cv2.imread(str(photo))
    for x, y in corners(pixels.shape[1], pixels.shape[0]):
        tile = pixels[y : y + SIZE, x : x + SIZE]
        cv2.imwrite(f"{sys.argv[2]}/{photo.stem}_{x}_{y}.jpg", tile, [cv2.IMWRITE_JPEG_QUALITY, 95])
