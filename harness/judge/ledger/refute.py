"""Tries to prove, from short windows alone, that a search which is stuck will never get through."""

from operator import attrgetter

from msgspec.structs import replace

from harness.judge.ledger.search import Search
from harness.judge.ledger.steps import NEVER, Step
from harness.judge.ledger.windows import Remainder

WINDOW_POSITIONS = (8, 64, 512, 4096)  # how far a window reaches to either side
PINNING_LOOKBACK_POSITIONS = 32
POSTPONING_POSITIONS = 128
STEPS_FOLDED_PER_EFFORT = 4


class Refuter:
    def __init__(self, search: Search, steps: list[Step]) -> None:
        self.search, self.effort, self.due = search, search.effort, search.timeline.due
        # The interrupted steps get narrowed here, and the search still needs them as they were.
        own = [replace(step) if step.interrupted else step for step in steps]
        self.whole = Remainder(search.start, sorted(own, key=attrgetter("opens")))
        self.unpinned = [step for step in self.whole.steps if step.interrupted and step.call.answer is None]
        self.stuck_at = -1

    def refute(self, patience_steps: int) -> Search | None:
        """A window around the search's dead end that has run out of orders, if one does."""
        if self.search.furthest == self.stuck_at:  # stuck twice in one place: worth more work
            self._pin(patience_steps)
            self._postpone(patience_steps)
        self.stuck_at = self.search.furthest
        reaches = [positions for positions in WINDOW_POSITIONS if positions * 8 <= patience_steps]
        self.effort.spend(self.stuck_at // STEPS_FOLDED_PER_EFFORT)
        widest = self.whole.since(self._around_dead_end(reaches[-1])[0])
        for blurred in (True, False):
            for positions in reaches:
                began, ended = self._around_dead_end(positions)
                remainder = widest and widest.since(began)
                if remainder:
                    window = remainder.window(ended, self.effort, blurred=blurred)
                    explained = window.run(patience_steps)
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

    def _pin(self, patience_steps: int) -> None:
        """Close each interrupted step early if the calls just after it cannot do without it.

        That takes it out of every later window, and so halves the combinations there.
        """
        position, taken = self.search.deepest[:2]
        used = [s for s in self.unpinned if s.born <= position and (s.closes != NEVER or taken & s.bit)]
        if not used:
            return
        self.unpinned = [step for step in self.unpinned if step not in used]
        self.effort.spend(position // STEPS_FOLDED_PER_EFFORT)
        remainder = self.whole
        for step in used:
            remainder = remainder.since(self._moment(step.born - PINNING_LOOKBACK_POSITIONS)) or remainder
            for positions in WINDOW_POSITIONS[1:3]:
                ended = self._moment(step.born + positions)
                if ended >= min(step.closes, self.due[position].call.start):
                    break
                if (
                    remainder.window(ended, self.effort, blurred=True, without=step).run(patience_steps)
                    is False
                ):
                    step.closes = ended
                    break

    def _postpone(self, patience_steps: int) -> None:
        """Open an interrupted step only after the dead end if the calls after that rule out its effect."""
        moment = self._moment(self.stuck_at + WINDOW_POSITIONS[1])
        ended = self._moment(self.stuck_at + WINDOW_POSITIONS[1] + POSTPONING_POSITIONS)
        self.effort.spend(self.stuck_at // STEPS_FOLDED_PER_EFFORT)
        later = self.whole.since(moment)
        if later is None:
            return
        nearby = [step for step in later.steps if step.opens <= ended]
        too_early = []
        for step in [step for step in nearby if step.closes == NEVER and step.opens <= moment]:
            supposed = [replace(step, closes=moment) if other is step else other for other in nearby]
            remainder = Remainder(later.start, supposed).since(moment + 1)
            if remainder and remainder.window(ended, self.effort, blurred=True).run(patience_steps) is False:
                too_early.append(step)
        for step in too_early:
            step.opens = moment + 1
        self.whole.steps.sort(key=attrgetter("opens"))
