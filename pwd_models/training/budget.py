"""Spending a budget of batches or of wall time."""

import time
from dataclasses import dataclass, field


@dataclass
class Budget:
    """Turns batches or seconds into `done`, from 0 to 1, which is all that the schedule knows of either."""

    batches: int | None
    """Of all processes together, so that a run can go on with more or fewer of them."""
    seconds: float | None
    drawn: int = 0
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)
    """On the monotonic clock. A resumed run moves it back by the time already spent."""

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    def allowance(self, share: float) -> float:
        """The seconds that a side task may take. A budget of batches sets no limit, so that it stays repeatable."""
        return float("inf") if self.seconds is None else share * self.seconds

    def advance(self, batches: int, step_seconds: float, reserved: float) -> None:
        """Count a step, keeping `reserved` seconds back for what must follow the last one."""
        self.drawn += batches
        if self.seconds is None:
            assert self.batches is not None
            self.done = min(1.0, self.drawn / self.batches)
        else:
            # What is left of the schedule is spread over what is left of the time, so pauses skip none of it.
            left = self.seconds - reserved - self.spent
            self.done = 1.0 if left <= step_seconds / 2 else 1 - (1 - self.done) * left / (left + step_seconds)
