"""Over-approximates ops with interrupted calls, where trying every combination would take too long."""

from functools import cached_property
from math import prod

from harness.judge.sums import Sums
from harness.judge.work import WorkLimit

EXACT_COMBINATIONS_LIMIT = 1 << 26  # past this, any total between the least and the most passes


class Relaxation:
    """Lets each op have any of its possible shares of the exposure, anew at every point.

    That allows more than the rules do, so it can refute a history but never confirm one.
    """

    def __init__(self, shares: dict[str, set[int]], work: WorkLimit) -> None:
        self.ops = shares.keys()
        self.groups = [sorted(group) for group in shares.values()]
        self.least = sum(group[0] for group in self.groups)
        self.most = sum(group[-1] for group in self.groups)
        self.work = work
        self.known: dict[int, bool] = {}

    @cached_property
    def sums(self) -> Sums | None:
        if prod(len(group) for group in self.groups) > EXACT_COMBINATIONS_LIMIT:
            return None
        return Sums(self.groups, self.work)

    def can_add(self, total: int) -> bool:
        if not self.least <= total <= self.most:
            return False
        if total not in self.known:
            self.known[total] = self.sums is None or self.sums.pick(total) is not None
        return self.known[total]
