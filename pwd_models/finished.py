"""The result of a prediction, and the run's record of it, so that repeating it neither works nor writes again."""

import hashlib
import io
import json
import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pwd_data.errors import InputError
from pwd_data.files import as_paths, write_atomically
from pwd_data.trees import TreeScore
from pwd_models.run import Run


@dataclass(frozen=True)
class Prediction:
    trees: int
    by_class: dict[str, int]
    outputs: list[Path]
    scenes: int
    surveyed_km2: float | None
    threshold: float
    runtime: str
    unlike_training: list[str]
    compartments: list[dict[str, Any]] | None
    score: TreeScore | None
    problems: list[InputError]
    repeated: bool = False
    """The outputs held this very list already, and were left as they are."""


class Finished:
    """For one set of output files. `inputs` is everything that their content depends on."""

    def __init__(self, run: Run, outputs: Sequence[Path], inputs: object) -> None:
        self._outputs = sorted(path.resolve() for path in outputs)
        self._file = run.folder / "predictions" / f"{_digest(list(map(str, self._outputs)))}.json"
        self._inputs = _digest(inputs)

    def recall(self) -> Prediction | None:
        """The result, if these inputs wrote the outputs and nobody has changed those since. Raises if others did."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self._file.read_bytes())
            if record["outputs"] and record["outputs"] == self._stamps():
                if record["inputs"] != self._inputs:
                    cause = "it exists already, and is out of date: a scene, an option or the run has changed since"
                    raise InputError(next(iter(record["outputs"])), cause, "Give --overwrite, or another name.")
                fields = record["result"]
                fields |= {"outputs": as_paths(fields["outputs"]), "repeated": True}
                fields["score"] = fields["score"] and TreeScore(**fields["score"])
                return Prediction(**fields)
        return None

    def keep(self, result: Prediction) -> None:
        record = {"inputs": self._inputs, "outputs": self._stamps(), "result": asdict(result)}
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
