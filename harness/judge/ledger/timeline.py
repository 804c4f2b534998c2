"""Lays steps out by position. At position n, the n steps that close first are behind us."""

from bisect import insort
from operator import attrgetter

from harness.judge.effort import Effort
from harness.judge.ledger.steps import NEVER, Step

OPEN_STEPS_PER_EFFORT = 8
_call_end = attrgetter("call.end")


class Timeline:
    """Gives each step the positions at which it opens and is due, and a bit that is its own meanwhile."""

    def __init__(self, steps: list[Step], effort: Effort) -> None:
        required = [step for step in steps if step.closes != NEVER]
        required.sort(key=attrgetter("changes"), reverse=True)  # on one tick, changes come first
        required.sort(key=attrgetter("closes"))
        self.due = required
        # By position: the open steps that are taken as soon as they fit, and those of them that are new,
        self.watchers: list[tuple[Step, ...]] = []
        self.new_watchers: list[tuple[Step, ...]] = []
        # and the open changes among which the search must choose, the likeliest first. A guess is an
        # unproven interrupted call that would take effect only after it was seen to be gone.
        self.moves: list[tuple[Step, ...]] = []
        self.guesses: list[tuple[Step, ...]] = []
        self._lay_out(sorted(steps, key=attrgetter("opens"), reverse=True), effort)

    def _lay_out(self, unborn: list[Step], effort: Effort) -> None:
        watchers: list[Step] = []
        required: list[Step] = []
        optional: tuple[Step, ...] = ()
        guesses: tuple[Step, ...] = ()
        used_bits = 0
        for position, due in enumerate(self.due):
            watchers_before = len(watchers)
            while unborn and unborn[-1].opens <= due.closes:
                step = unborn.pop()
                step.born = position
                step.bit = ~used_bits & (used_bits + 1)  # the lowest free one
                used_bits |= step.bit
                if step.closes == NEVER:
                    optional = (step, *optional)
                    effort.spend((len(optional) + len(guesses)) // OPEN_STEPS_PER_EFFORT)
                elif step.eager or not step.changes:
                    watchers.append(step)
                else:
                    insort(required, step, key=_call_end)
            self.watchers.append(tuple(watchers))
            self.new_watchers.append(tuple(watchers[watchers_before:]))
            self.moves.append((*required, *optional))
            self.guesses.append(guesses)
            if optional and any(step.call.end < due.closes for step in optional):
                guesses = (*(step for step in optional if step.call.end < due.closes), *guesses)
                optional = tuple(step for step in optional if step.call.end >= due.closes)
            open_count = len(watchers) + len(required) + len(optional)
            if open_count > OPEN_STEPS_PER_EFFORT:
                effort.spend(open_count // OPEN_STEPS_PER_EFFORT)
            due.due = position
            if due.born == NEVER:  # it closes before it opens, so no search gets past it
                return
            (watchers if due.eager or not due.changes else required).remove(due)
            used_bits ^= due.bit
