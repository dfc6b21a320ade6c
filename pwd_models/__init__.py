"""Train detectors of diseased trees, and map what they find. Each command of `pwd-models` is a function here."""

from typing import TYPE_CHECKING

from pwd_data.lazy import lazy_names

if TYPE_CHECKING:
    from pwd_models.ablation import ablate as ablate
    from pwd_models.evaluation.evaluating import evaluate as evaluate
    from pwd_models.exporting import export as export
    from pwd_models.options import TrainOptions as TrainOptions
    from pwd_models.prediction import predict as predict
    from pwd_models.run import Run as Run
    from pwd_models.suggesting import second_opinion as second_opinion
    from pwd_models.suggesting import suggest as suggest
    from pwd_models.training.train import resume as resume
    from pwd_models.training.train import train as train

_HOMES = {
    "ablate": "ablation",
    "evaluate": "evaluation.evaluating",
    "export": "exporting",
    "TrainOptions": "options",
    "predict": "prediction",
    "Run": "run",
    "second_opinion": "suggesting",
    "suggest": "suggesting",
    "resume": "training.train",
    "train": "training.train",
}
__all__ = sorted(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
