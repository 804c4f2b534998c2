"""Subset sums: can a total be made by taking one amount from each of several small groups?"""

from collections.abc import Sequence

from harness.judge.work import WorkLimit

LOOKUPS_PER_UNIT = 16


class Sums:
    """Meets in the middle, so the work is about the square root of the number of combinations."""

    def __init__(self, groups: Sequence[Sequence[int]], work: WorkLimit) -> None:
        self.work = work
        self.halves = groups[: len(groups) // 2], groups[len(groups) // 2 :]
        self.layers = [self._reachable(half) for half in self.halves]

    def pick(self, total: int) -> list[int] | None:
        """One amount from each group, in the groups' order, such that they add up to the total."""
        left, right = self.layers[0][-1], self.layers[1][-1]
        self.work.spend(1 + len(left) // LOOKUPS_PER_UNIT)
        for part in left:
            if total - part in right:
                return self._trace(0, part) + self._trace(1, total - part)
        return None

    def _reachable(self, groups: Sequence[Sequence[int]]) -> list[set[int]]:
        layers = [{0}]
        for group in groups:
            self.work.spend(1 + len(layers[-1]) * len(group))  # one unit a sum bounds the memory
            layers.append({total + amount for total in layers[-1] for amount in group})
        return layers

    def _trace(self, half: int, total: int) -> list[int]:
        picked = []
        for group, earlier in zip(reversed(self.halves[half]), reversed(self.layers[half][:-1]), strict=True):
            picked.append(next(amount for amount in group if total - amount in earlier))
            total -= picked[-1]
        return picked[::-1]
