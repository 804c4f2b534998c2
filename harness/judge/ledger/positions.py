"""Lays points out by position. At position n, the n points that close first are behind us."""

from bisect import insort
from operator import attrgetter

from harness.judge.ledger.points import NEVER, Point
from harness.judge.work import WorkLimit

OPEN_POINTS_PER_UNIT = 8
_call_end = attrgetter("call.end")


class Positions:
    """Gives each point the positions at which it opens and is due, and a bit that is its own meanwhile."""

    def __init__(self, points: list[Point], work: WorkLimit) -> None:
        required = [point for point in points if point.closes != NEVER]
        required.sort(key=attrgetter("changes"), reverse=True)  # on one tick, changes come first
        required.sort(key=attrgetter("closes"))
        self.due = required
        # By position: the open points that are taken as soon as they fit, and those of them that are new,
        self.forced: list[tuple[Point, ...]] = []
        self.newly_forced: list[tuple[Point, ...]] = []
        # and the open changes among which the search must choose, the likeliest first. A guess is an
        # unproven interrupted call that would take effect only after it was seen to be gone.
        self.moves: list[tuple[Point, ...]] = []
        self.guesses: list[tuple[Point, ...]] = []
        self._lay_out(sorted(points, key=attrgetter("opens"), reverse=True), work)

    def _lay_out(self, unopened: list[Point], work: WorkLimit) -> None:
        forced: list[Point] = []
        required: list[Point] = []
        optional: tuple[Point, ...] = ()
        guesses: tuple[Point, ...] = ()
        used_bits = 0
        for position, due in enumerate(self.due):
            forced_before = len(forced)
            while unopened and unopened[-1].opens <= due.closes:
                point = unopened.pop()
                point.opened = position
                point.bit = ~used_bits & (used_bits + 1)  # the lowest free one
                used_bits |= point.bit
                if point.closes == NEVER:
                    optional = (point, *optional)
                    work.spend((len(optional) + len(guesses)) // OPEN_POINTS_PER_UNIT)
                elif point.eager or not point.changes:
                    forced.append(point)
                else:
                    insort(required, point, key=_call_end)
            self.forced.append(tuple(forced))
            self.newly_forced.append(tuple(forced[forced_before:]))
            self.moves.append((*required, *optional))
            self.guesses.append(guesses)
            if optional and any(point.call.end < due.closes for point in optional):
                guesses = (*(point for point in optional if point.call.end < due.closes), *guesses)
                optional = tuple(point for point in optional if point.call.end >= due.closes)
            open_count = len(forced) + len(required) + len(optional)
            if open_count > OPEN_POINTS_PER_UNIT:
                work.spend(open_count // OPEN_POINTS_PER_UNIT)
            due.due = position
            if due.opened == NEVER:  # it closes before it opens, so no search gets past it
                return
            (forced if due.eager or not due.changes else required).remove(due)
            used_bits ^= due.bit
