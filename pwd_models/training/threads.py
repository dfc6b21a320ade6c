"""Finding the number of CPU threads that is fastest now.

Threads wait for each other after every operation. When other programs hold some of the cores, or a container may
use fewer than it sees, fewer threads can be many times faster.
"""

import statistics
import time

import torch

_TRIAL_STEPS = 3
_SECONDS_BETWEEN_TRIALS = 30
_WORTHWHILE = 0.9


class ThreadTuner:
    """Now and then runs a few steps on half or twice the threads, and keeps whichever was faster."""

    def __init__(self) -> None:
        self.most = self.chosen = torch.get_num_threads()
        self._fewer = True
        self._next_trial = 0.0
        self._usual: list[float] = []
        self._trial: list[float] | None = None

    def note_step(self, seconds: float) -> None:
        if self._trial is None:
            self._usual = [*self._usual[1 - _TRIAL_STEPS :], seconds]
            if self.most > 1 and len(self._usual) == _TRIAL_STEPS and time.monotonic() >= self._next_trial:
                self._fewer = self.chosen == self.most or (self._fewer and self.chosen > 1)
                torch.set_num_threads(self.chosen // 2 if self._fewer else min(self.most, 2 * self.chosen))
                self._trial = []
            return
        self._trial.append(seconds)
        if len(self._trial) < _TRIAL_STEPS:
            return
        faster = statistics.median(self._trial) < _WORTHWHILE * statistics.median(self._usual)
        if faster:
            self.chosen = torch.get_num_threads()
        else:
            self._fewer = not self._fewer
        # A gain is followed up at once, unless there is nothing further to try that way.
        at_once = faster and 1 < self.chosen < self.most
        self._next_trial = time.monotonic() + (0 if at_once else _SECONDS_BETWEEN_TRIALS)
        torch.set_num_threads(self.chosen)
        self._usual, self._trial = [], None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        torch.set_num_threads(self.most)
