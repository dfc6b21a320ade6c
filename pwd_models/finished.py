"""The run's record of finished predictions, so that repeating one neither works again nor writes again."""

import hashlib
import io
import json
import pickle
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pwd_data.files import write_atomically
from pwd_models.run import Run


class Finished:
    """For one set of output files. `inputs` is everything that their content depends on."""

    def __init__(self, run: Run, outputs: Sequence[Path], inputs: object) -> None:
        self._outputs = sorted(path.resolve() for path in outputs)
        self._file = run.folder / "predictions" / f"{_digest(list(map(str, self._outputs)))}.json"
        self._inputs = _digest(inputs)

    def recall(self) -> dict[str, Any] | None:
        """The result, if these inputs wrote the outputs and nobody has changed those since."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self._file.read_bytes())
            if (record["inputs"], record["outputs"]) == (self._inputs, self._stamps()):
                return dict(record["result"])
        return None

    def keep(self, result: dict[str, Any]) -> None:
        record = {"inputs": self._inputs, "outputs": self._stamps(), "result": result}
        with suppress(OSError):  # a read-only run can still predict
            write_atomically(self._file, json.dumps(record, indent=2, default=str))

    def _stamps(self) -> dict[str, list[int]]:
        present = {str(path): path.stat() for path in self._outputs if path.exists()}
        return {path: [facts.st_size, facts.st_mtime_ns] for path, facts in present.items()}


def _digest(value: object) -> str:
    """Pickle only turns arrays and shapes into bytes here; nothing is ever loaded from it."""
    pickler = pickle.Pickler(content := io.BytesIO())
    pickler.fast = True  # or equal values would differ by which of their parts are one object
    pickler.dump(value)
    return hashlib.sha256(content.getbuffer()).hexdigest()[:24]
