"""Libraries that would report to their makers or install packages. None is imported into the tests' own process."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

ULTRALYTICS = """
import os, sys, cv2, torch, torchvision
from PIL import Image
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo") or (event == "subprocess.Popen" and "pip" in str(details[1])):
        print(event, details[:2], file=sys.stderr, flush=True)
        os._exit(3)
sys.addaudithook(watch)
def state(): return Image.open, torch.save, cv2.imread, cv2.getNumThreads(), torch.get_num_threads(), dict(os.environ)
before = state()
from pwd_models.yolo import DetectionModel
DetectionModel("yolov10n.yaml", nc=1, verbose=False)
assert state() == before
from ultralytics.utils import AUTOINSTALL
assert not AUTOINSTALL
"""


@pytest.mark.skipif(not find_spec("ultralytics"), reason="needs the models extra")
def test_importing_ultralytics_leaves_the_process_and_the_home_folder_alone(tmp_path):
    home = {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", ULTRALYTICS], env=os.environ | home, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert not list(tmp_path.rglob("*ltralytics*"))


STAND_INS = {
    "onnxruntime": """
import os
reports = {"events"} | (set() if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else {"import"})
def disable_telemetry_events():
    reports.remove("events")
""",
    "openvino": """
try:
    import openvino_telemetry
    reports = {"import"}
except ImportError:
    reports = set()
""",
    "openvino_telemetry": "",
}


@pytest.mark.parametrize("name", ["onnxruntime", "openvino"])
def test_a_runtime_is_imported_with_its_telemetry_off(tmp_path, name):
    """With stand-ins, since the real ones would report before a test could see it."""
    for module, code in STAND_INS.items():
        (tmp_path / f"{module}.py").write_text(code)
    script = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from pwd_models import runtimes; "
        f"print(sorted(runtimes.import_{name}().reports))"
    )
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
