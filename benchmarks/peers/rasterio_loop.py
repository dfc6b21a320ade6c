"""The loop that people write for rasters: read each window, stretch, write. Usage: rasterio_loop.py SCENE OUT

It is handed its stretch, which `pwd-data tile` has to find.
"""

import sys

import cv2
import numpy as np
import rasterio
from grid import SIZE, corners
from rasterio.windows import Window

LOW, HIGH = 200, 2400

table = np.clip((np.arange(65536) - LOW) * 255 / (HIGH - LOW), 0, 255).astype(np.uint8)
with rasterio.open(sys.argv[1]) as scene:
    for x, y in corners(scene.width, scene.height):
        blue_green_red = table[scene.read([1, 2, 3], window=Window(x, y, SIZE, SIZE))]
        cv2.imwrite(f"{sys.argv[2]}/{x}_{y}.jpg", cv2.merge(list(blue_green_red)), [cv2.IMWRITE_JPEG_QUALITY, 95])
