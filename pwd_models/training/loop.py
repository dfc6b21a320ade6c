"""The loop: phases of steps, with validation, a log and checkpoints on the way."""

import logging
import time
from collections import defaultdict
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from pwd_data.errors import PwdError
from pwd_data.progress import progress
from pwd_models.scpa_net.network import ScpaNet
from pwd_models.training import checkpoint
from pwd_models.training.budget import Budget
from pwd_models.training.checkpoint import State
from pwd_models.training.curriculum import Lesson, rank_into_tasks, retain
from pwd_models.training.history import Row, write_log
from pwd_models.training.learner import Learner
from pwd_models.training.phases import Phase, freeze
from pwd_models.training.threads import ThreadTuner
from pwd_models.training.validating import Validator

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
_LOG_ROWS = 50
_STEPS_BEFORE_ESTIMATE = 6
_FINISHING_SECONDS = 3.0
_SETTLED = 0.1  # of a PPAM task
# The shares of a budget in minutes that side tasks may take.
_ONE_VALIDATION, _ALL_VALIDATIONS, _RANKING, _FISHER = 0.08, 0.04, 0.05, 0.01


class Loop:
    """Every process of a team runs it. Whatever depends on a clock is decided by the leader's."""

    def __init__(
        self,
        learner: Learner,
        validator: Validator,
        phases: tuple[Phase, ...],
        budget: Budget,
        state: State,
        seed: int,
        epoch_pixels: float,
        stage_vectors: Tensor | None,
    ) -> None:
        self.learner, self.validator, self.phases, self.budget, self.state = learner, validator, phases, budget, state
        self.seed, self.stage_vectors, self.folder = seed, stage_vectors, validator.run.folder
        self.epoch_pixels, self.team = epoch_pixels, learner.team
        self._losses: dict[str, list[Tensor]] = defaultdict(list)
        self._saved_at = time.monotonic()
        self._step_seconds: list[float] = []
        # The number of threads changes the order of sums, so a budget of batches leaves it alone. So does compiled
        # code, which is made for one number, and a team, whose steps take as long as the slowest's.
        tunes = budget.seconds and learner.device.type == "cpu" and self.team.size == 1 and not learner.compiles
        self._threads = ThreadTuner() if tunes else None
        if not state.step:
            state.val_images, state.validations = self.team.share(self._plan_validations())

    def run(self) -> None:
        budget, state = self.budget, self.state
        with progress("Training", 1) as advance, self._threads or nullcontext():
            advance(budget.done)
            for index, phase in enumerate(self.phases):
                if budget.done >= phase.end:
                    continue
                if index > state.phase:
                    self._begin(index, phase)
                freeze(self.learner.network, phase, set(state.pretrained))
                lesson = Lesson(self.learner, phase, state.tasks)
                start, first = self.phases[index - 1].end if index else 0, state.step
                while (before := budget.done) < phase.end:
                    compiling = self.learner.compiles and state.step == first
                    self._step(phase, lesson, (before - start) / (phase.end - start), is_pause=compiling)
                    advance(budget.done - before)

    def _plan_validations(self) -> tuple[int, list[float]]:
        budget = self.budget
        images = self.validator.images_within(budget.allowance(_ONE_VALIDATION))
        affordable = budget.allowance(_ALL_VALIDATIONS) / self.validator.seconds(images)
        wanted = budget.seconds / 60 if budget.seconds else (self.learner.recipe.epochs or 0) / 4
        count = int(np.clip(min(affordable, wanted), 1, 10))
        # The best weights are kept over all phases, so PPAM's are compared with those that it started from.
        ends = [phase.end for phase in self.phases if phase.trains == "output end" or phase.task is not None]
        return images, sorted({*ends, *(np.arange(1, count + 1) / count).tolist()})

    def _begin(self, index: int, phase: Phase) -> None:
        state, allowance = self.state, self.budget.allowance
        log.info("Phase %d of %d: %s.", index + 1, len(self.phases), phase.name)
        if phase.task is not None and not state.tasks:
            state.tasks = rank_into_tasks(self.learner, self.validator, allowance(_RANKING))
        if phase.task:
            rng = np.random.default_rng([self.seed, state.step, 1, self.team.rank])
            retain(self.learner, state.tasks[phase.task - 1], allowance(_FISHER), rng)
        state.phase = index
        self._save()

    def _step(self, phase: Phase, lesson: Lesson, done: float, *, is_pause: bool) -> None:
        learner, budget, state, team = self.learner, self.budget, self.state, self.team
        started, before = time.monotonic(), budget.done
        rng = np.random.default_rng([self.seed, state.step, 0, team.rank])
        rate = learner.recipe.learning_rate * phase.rate(done)
        places = lesson.places(state.step, rng)
        losses = learner.step(places, lesson.replayed, lesson.side, rate, rng, settled=done >= _SETTLED)
        for name, loss in losses.items():
            self._losses[name].append(loss)
        reserved = len(state.validations) * self.validator.seconds(state.val_images) + _FINISHING_SECONDS
        seconds = time.monotonic() - started
        budget.advance(team.size, 0 if is_pause else seconds, reserved)
        budget.done, is_due = team.share((budget.done, time.monotonic() - self._saved_at > CHECKPOINT_SECONDS))
        state.step, state.batches, state.done = state.step + 1, budget.drawn, budget.done
        state.pixels += team.size * lesson.pixels
        validates = budget.done >= state.validations[0]
        learner.update_average(state.step, now=validates)
        if self._threads:
            self._threads.note_step(seconds)
        if budget.batches:
            # With the backbone frozen a step costs about half of what most steps will.
            seconds *= 2 if phase.trains == "new" and state.pretrained else 1
            self._estimate(seconds, (budget.batches - budget.drawn) / team.size, reserved)

        if validates or budget.done >= phase.end or int(budget.done * _LOG_ROWS) > int(before * _LOG_ROWS):
            state.rows.append(self._row(phase, rate))
        if validates:
            self._validate(state.rows[-1])
        if budget.done < 1 and (validates or is_due):
            self._save()

    def _estimate(self, seconds: float, steps_left: float, reserved: float) -> None:
        if len(self._step_seconds) < _STEPS_BEFORE_ESTIMATE:
            self._step_seconds.append(seconds)
            if len(self._step_seconds) == _STEPS_BEFORE_ESTIMATE:
                left = np.median(self._step_seconds) * steps_left + reserved
                log.info("At this speed, expect about %.1f more minutes.", left / 60)

    def _mean_losses(self) -> dict[str, float]:
        each = self.team.gather([torch.stack(values).mean().item() for values in self._losses.values()])
        if not np.isfinite(each).all():
            raise PwdError("The loss is no longer a number. Train again with a lower --learning-rate.")
        return dict(zip(self._losses, np.mean(each, 0).tolist(), strict=True))

    def _row(self, phase: Phase, rate: float) -> Row:
        losses, epoch = self._mean_losses(), self.state.pixels / self.epoch_pixels
        row = {"step": self.state.step, "epoch": epoch, "seconds": self.budget.spent, "phase": phase.name}
        row |= {"learning_rate": rate, **losses}
        self._losses.clear()
        network = self.learner.network
        if self.stage_vectors is not None and isinstance(network, ScpaNet) and network.text is not None:
            row["stage_cosine"] = network.text.mean_cosine(self.stage_vectors)
        return row

    def _validate(self, row: Row) -> None:
        state = self.state
        row |= self.validator.validate(state.val_images)
        state.validations = [point for point in state.validations if point > state.done]
        marked = self.validator.split + (" with oracle text" if self.validator.oracle else "")
        message = "%3.0f%%  epoch %.1f  loss %.3f  mAP50 %.3f on %s"
        log.info(message, 100 * state.done, row["epoch"], row["detection"], row["map50"], marked)

    def _save(self) -> None:
        self._mean_losses()  # Never replace a sound checkpoint with a diverged one.
        self.state.seconds, self.state.alarms = self.budget.spent, self.team.gather(self.learner.cropper.alarms)
        if self.team.leads:
            checkpoint.save(self.folder, self.learner, self.state)
            write_log(self.folder, self.state.rows)
        self._saved_at = time.monotonic()
