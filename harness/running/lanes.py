"""A lane is the calls that one worker makes, one after another, while others make theirs."""

from collections.abc import Iterable, Iterator

from harness.running.etiquette import Etiquette
from harness.running.handle import Handle
from harness.running.stage import Stage
from harness.scenario.format import Action


class Lane:
    def __init__(self, stage: Stage, etiquette: Etiquette, name: str, steps: Iterable[Action]) -> None:
        self.handle: Handle = stage.handle(name)
        self.step: Action | None = None  # the scenario's step behind the latest call
        self._stage = stage
        self._etiquette = etiquette
        self._steps: Iterator[Action] = iter(steps)
        self._coming: Action | None = None

    @property
    def has_more(self) -> bool:
        """Ask only between calls: the next step may depend on the last answer."""
        if self.handle.alive and self._coming is None:
            self._coming = next(self._steps, None)
        return self.handle.alive and self._coming is not None

    def begin_next(self, *, at_barrier: bool = False) -> bool:
        """False if no call is left that the worker may make."""
        while self.has_more:
            step, self._coming = self._coming, None
            assert step is not None
            if (step.call == "open") == self.handle.opened:
                continue  # a second open, or a call on a handle that failed to open
            if permitted := self._etiquette.permit(step, self.handle):
                self.step = step
                self._stage.begin(self.handle, permitted, at_barrier=at_barrier)
                self._stage.run.steps[-1] = step
                return True
        return False
