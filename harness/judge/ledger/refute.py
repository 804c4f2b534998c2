"""Tries to prove, from short windows alone, that a search which is stuck will never get through."""

from operator import attrgetter

from msgspec.structs import replace

from harness.judge.ledger.points import NEVER, Point
from harness.judge.ledger.search import Search
from harness.judge.ledger.windows import Suffix

WINDOW_POSITIONS = (8, 64, 512, 4096)  # how far a window reaches to either side
PINNING_LOOKBACK_POSITIONS = 32
POSTPONING_POSITIONS = 128
POINTS_FOLDED_PER_UNIT = 4


class Refuter:
    def __init__(self, search: Search, points: list[Point]) -> None:
        self.search, self.work, self.due = search, search.work, search.positions.due
        # The interrupted points get narrowed here, and the search still needs them as they were.
        own = [replace(point) if point.interrupted else point for point in points]
        self.whole = Suffix(search.start, sorted(own, key=attrgetter("opens")))
        self.unpinned = [p for p in self.whole.points if p.interrupted and p.call.answer is None]
        self.stuck_at = -1

    def refute(self, no_progress_units: int) -> Search | None:
        """A window around the search's dead end that has run out of orders, if one does."""
        if self.search.furthest == self.stuck_at:  # stuck twice in one place: worth more work
            self._pin(no_progress_units)
            self._postpone(no_progress_units)
        self.stuck_at = self.search.furthest
        reaches = [positions for positions in WINDOW_POSITIONS if positions * 8 <= no_progress_units]
        self.work.spend(self.stuck_at // POINTS_FOLDED_PER_UNIT)
        widest = self.whole.since(self._around_dead_end(reaches[-1])[0])
        for relaxed in (True, False):
            for positions in reaches:
                began, ended = self._around_dead_end(positions)
                suffix = widest and widest.since(began)
                if suffix:
                    window = suffix.window(ended, self.work, relaxed=relaxed)
                    explained = window.run(no_progress_units)
                    if explained is False:
                        return window
                    if explained is None:
                        break  # a wider one would take longer still
        return None

    def _around_dead_end(self, positions: int) -> tuple[int, int]:
        began = min(self._moment(self.stuck_at - positions), self.due[self.stuck_at].call.start)
        return began, self._moment(self.stuck_at + positions)

    def _moment(self, position: int) -> int:
        return self.due[max(0, min(position, len(self.due) - 1))].closes

    def _pin(self, no_progress_units: int) -> None:
        """Close each interrupted point early if the calls just after it cannot do without it.

        That takes it out of every later window, and so halves the combinations there.
        """
        position, taken = self.search.deepest[:2]
        used = [p for p in self.unpinned if p.opened <= position and (p.closes != NEVER or taken & p.bit)]
        if not used:
            return
        self.unpinned = [point for point in self.unpinned if point not in used]
        self.work.spend(position // POINTS_FOLDED_PER_UNIT)
        suffix = self.whole
        for point in used:
            suffix = suffix.since(self._moment(point.opened - PINNING_LOOKBACK_POSITIONS)) or suffix
            for positions in WINDOW_POSITIONS[1:3]:
                ended = self._moment(point.opened + positions)
                if ended >= min(point.closes, self.due[position].call.start):
                    break
                window = suffix.window(ended, self.work, relaxed=True, without=point)
                if window.run(no_progress_units) is False:
                    point.closes = ended
                    break

    def _postpone(self, no_progress_units: int) -> None:
        """Open an interrupted point only after the dead end if the calls after that rule out its effect."""
        moment = self._moment(self.stuck_at + WINDOW_POSITIONS[1])
        ended = self._moment(self.stuck_at + WINDOW_POSITIONS[1] + POSTPONING_POSITIONS)
        self.work.spend(self.stuck_at // POINTS_FOLDED_PER_UNIT)
        later = self.whole.since(moment)
        if later is None:
            return
        nearby = [point for point in later.points if point.opens <= ended]
        too_early = []
        for point in [point for point in nearby if point.closes == NEVER and point.opens <= moment]:
            supposed = [replace(point, closes=moment) if other is point else other for other in nearby]
            suffix = Suffix(later.start, supposed).since(moment + 1)
            if suffix and suffix.window(ended, self.work, relaxed=True).run(no_progress_units) is False:
                too_early.append(point)
        for point in too_early:
            point.opens = moment + 1
        self.whole.points.sort(key=attrgetter("opens"))
