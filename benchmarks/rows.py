"""How a figure is put beside its peer or its limit, and printed."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    figures: str
    ratio: float | None = None  # above 1, ours is the better
    goal: float | None = None  # the least ratio that will do

    @property
    def missed(self) -> bool:
        return self.goal is not None and (self.ratio or 0) < self.goal

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:6.2f}x"
        goal = "" if self.goal is None else f"goal {self.goal:g}x  {'MISSED' if self.missed else 'met'}"
        return f"{self.what:54} {self.figures:32} {ratio}  {goal}".rstrip()


def beside(what: str, our_s: float, their_s: float, goal: float | None = None) -> Row:
    return Row(what, f"{our_s:.2f} against {their_s:.2f} s", their_s / our_s, goal)


def within(what: str, seconds: float, limit_s: float) -> Row:
    return Row(what, f"{seconds:.2f} s, at most {limit_s:g}", limit_s / seconds, 1)


def alone(what: str, seconds: float) -> Row:
    return Row(what, f"{seconds:.2f} s")


def show(rows: Iterable[Row]) -> bool:
    """Print each row as it comes, and say whether every goal holds."""
    all_met = True
    for row in rows:
        print(row, flush=True)
        all_met &= not row.missed
    return all_met
