"""Choosing which task moves. It depends on nothing but the options, the schedule and the seed."""

import random
from collections import deque

_SWITCH_CHANCE = 0.15


class Chooser:
    """Where the schedule ends, the current task goes on until it finishes or has to wait."""

    def __init__(self, schedule: list[str], seed: str | None = None) -> None:
        self._schedule = deque(schedule)
        self._random = None if seed is None else random.Random(seed)
        self._has_missed = False

    @property
    def has_followed(self) -> bool:
        return not self._has_missed and not self._schedule

    def choose(self, options: tuple[str, ...], current: str) -> str:
        if self._schedule:
            if (wanted := self._schedule.popleft()) in options:
                return wanted
            self._has_missed = True
        elif self._random and (not current or self._random.random() < _SWITCH_CHANCE):
            return self._random.choice([option for option in options if option != current])
        return current or options[0]
