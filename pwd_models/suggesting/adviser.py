"""A run's view of a dataset's images."""

from pathlib import Path

from pwd_data.annotation.offering import Proposal
from pwd_data.dataset import Sample
from pwd_models.run import Run
from pwd_models.suppression import Detections


class Adviser:
    def __init__(self, run: Path | str | None, device: str) -> None:
        from pwd_models.devices import choose_device

        self.run = Run.open(run)
        self._detector = self.run.load_detector(str(choose_device(device)))

    def detect(self, sample: Sample) -> Detections:
        from pwd_models.evaluation.detecting import detect_sample

        return detect_sample(self._detector, sample, self.run.imagery)

    def pre_label(self, found: Detections, index: int) -> Proposal:
        # The note names no class: labelme files can carry a stage in their description.
        note = f"suggested by the model, score {found.scores[index]:.2f}"
        return Proposal(self.run.class_names[found.classes[index]], tuple(found.boxes[index].tolist()), note)
