import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

from pwd_models import runtimes


def test_threads_hand_tiles_to_openvino_in_turn_and_wait_for_it_together(monkeypatch):
    """Its bindings deadlock if two threads make their first call at once."""
    inside, crowd, both_waiting = [], [], threading.Barrier(2, timeout=10)

    def start_async(_):
        inside.append(None)
        time.sleep(0.05)
        crowd.append(len(inside))
        inside.pop()

    openvino = mock.MagicMock()
    request = openvino.Core().compile_model().create_infer_request()
    request.start_async, request.wait = start_async, both_waiting.wait
    monkeypatch.setattr(runtimes, "import_openvino", lambda: openvino)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(runtimes.OpenVinoRuntime(Path("model.xml")), [[np.zeros((8, 8, 3))]] * 2))
    assert crowd == [1, 1]
