"""Spending a budget of steps or of wall time."""

import time
from dataclasses import dataclass, field


@dataclass
class Budget:
    """Turns steps or seconds into ``done``, from 0 to 1, which is all that the schedule knows of either."""

    steps: int | None
    seconds: float | None
    step: int = 0
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)
    """On the monotonic clock. A resumed run moves it back by the time already spent."""

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    def allowance(self, share: float) -> float:
        """The seconds that a side task may take. A budget of steps sets no limit, so that it stays repeatable."""
        return float("inf") if self.seconds is None else share * self.seconds

    def advance(self, step_seconds: float, reserved: float) -> None:
        """Count a step, keeping ``reserved`` seconds back for what must follow the last one."""
        self.step += 1
        if self.seconds is None:
            assert self.steps is not None
            self.done = self.step / self.steps
        else:
            # What is left of the schedule is spread over what is left of the time, so pauses skip none of it.
            left = self.seconds - reserved - self.spent
            self.done = 1.0 if left < step_seconds / 2 else 1 - (1 - self.done) * left / (left + step_seconds)
