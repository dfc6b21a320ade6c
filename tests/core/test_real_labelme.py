"""Drives the real labelme on a virtual display. PWD_SCREENSHOT names a file for a picture of its window."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import ImageGrab

from pwd_data import Dataset, annotate, split, tile
from pwd_data.annotation.offering import Proposal, offer
from pwd_data.sampling import paint_forest, write_photo

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("labelme", "Xvfb", "xdotool"))), reason="needs labelme, Xvfb and xdotool on the PATH"
)


@pytest.fixture
def display(here, monkeypatch):
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24"], stdout=subprocess.PIPE) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        for name in ("HOME", "XDG_CONFIG_HOME"):  # labelme keeps its settings there
            monkeypatch.setenv(name, str(here))
        monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
        yield
        server.terminate()


def xdotool(*arguments):
    return subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, text=True, timeout=90).stdout.strip()


def test_a_pre_label_deleted_in_labelme_becomes_a_hard_negative(display, images):
    write_photo(Path("photo.jpg"), paint_forest(640, 640, 1))
    Path("photo.json").unlink()
    tile("photo.jpg")
    split(ratios=(1, 0, 0))
    middle, corner = (220, 220, 420, 420), (20, 20, 90, 90)
    with Dataset.edit() as dataset:
        offer(dataset, [(images()[0], [Proposal("变色立木", box, "suggested") for box in (middle, corner)])])

    with ThreadPoolExecutor(1) as pool:
        session = pool.submit(annotate)
        window = xdotool("search", "--sync", "--onlyvisible", "--name", "photo_x")
        try:
            (file,) = Path("dataset/annotating").rglob("*.json")
            offered, deadline = file.read_bytes(), time.monotonic() + 60
            xdotool("windowmove", window, 0, 0, "windowsize", window, 1280, 900, "windowfocus", window)
            while not session.done() and file.read_bytes() == offered and time.monotonic() < deadline:
                xdotool(
                    "sleep", 1, "mousemove", 520, 470, "sleep", 0.2, "mousemove", 525, 475, "click", 1, "sleep", 0.3
                )
                if picture := os.environ.get("PWD_SCREENSHOT"):
                    ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).save(picture)
                xdotool("key", "Delete", "sleep", 1, "key", "alt+y", "sleep", 1)
            xdotool("windowfocus", window, "key", "ctrl+q")
            result = session.result(timeout=30)
        finally:
            if not session.done():
                xdotool("windowkill", window)

    (image,) = images()
    assert (result.saved, result.problems, result.stats.class_names) == (1, [], ["变色立木"])
    assert (image.boxes.tolist(), image.confusers.tolist()) == ([list(corner)], [list(middle)])
