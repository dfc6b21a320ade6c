"""The floor for photos: decode each and encode its tiles, on every core, writing nothing. Usage: bare_jpeg.py FOLDER"""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import simplejpeg
from grid import SIZE, corners

memory = threading.local()


def code(photo: Path) -> None:
    data = photo.read_bytes()
    height, width = simplejpeg.decode_jpeg_header(data)[:2]
    if len(getattr(memory, "pixels", ())) < height * width * 3:
        memory.pixels = np.empty(height * width * 3, np.uint8)
    pixels = simplejpeg.decode_jpeg(data, buffer=memory.pixels)
    for x, y in corners(width, height):
        simplejpeg.encode_jpeg(pixels[y : y + SIZE, x : x + SIZE], 95, "RGB", "420", fastdct=False)


with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    list(pool.map(code, sorted(Path(sys.argv[1]).glob("*.jpg"))))
