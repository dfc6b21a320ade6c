"""The loop that people write for rasters: read each window, stretch, write. Usage: rasterio_loop.py SCENE OUT

It is handed its stretch, which `pwd-data tile` has to find, and writes the same JPEG quality.
"""

import sys

import cv2
import numpy as np
import rasterio
from grid import SIZE, corners
from rasterio.windows import Window

LOW, HIGH = 200, 2400
QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]

table = np.clip((np.arange(65536) - LOW) * 255 / (HIGH - LOW), 0, 255).astype(np.uint8)
with rasterio.open(sys.argv[1]) as scene:
    for x, y in corners(scene.width, scene.height):
        blue_green_red = table[scene.read([1, 2, 3], window=Window(x, y, SIZE, SIZE))]
        cv2.imwrite(f"{sys.argv[2]}/{x}_{y}.jpg", cv2.merge(list(blue_green_red)), QUALITY)
