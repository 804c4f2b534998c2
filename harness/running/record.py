"""Everything that one run leaves behind."""

from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from harness.history import History
from harness.scenario.format import Action, Scenario, Survivors
from harness.steps.effects import Effects
from harness.steps.step import Step

ROUTINE = ("begin", "step", "wait", "resume", "end")


class Options(NamedTuple):
    exact: bool = False  # no copied store, and no skipped recovery time
    inspected: bool = False  # look for unmodelled effects in every call, not only in scheduled ones
    traced: bool = False  # note the source line of each step
    surveyed: Action | None = None  # a call whose possible power cuts are listed, and not made
    seed: str | None = None  # for the choices that the schedule leaves open
    not_before: float = 0.0  # in Unix seconds: where the virtual clock starts, if that lies ahead


class Event(Struct, gc=False):
    """A call begins, makes a step, waits, meets a fault or ends."""

    worker: str
    call: int  # its index in the history, or -1 for a fault outside any call
    what: str  # one of ROUTINE, or the fault
    step: Step | None = None
    line: str = ""  # "path:number" of the target's own code
    is_retry: bool = False


class Decision(Struct, gc=False):
    """A moment at which more than one task could move."""

    options: tuple[str, ...]
    chosen: str
    current: str  # the task that could have gone on, so that any other choice preempts it; or ""
    event: int  # how many events came before
    next_step: Step | None  # of the current task
    awaited: list[Step]  # the steps at which other tasks wait


class Run(Struct):
    scenario: Scenario
    history: History
    effects: Effects
    events: list[Event] = []
    actions: list[Action] = []  # the one behind each call of the history
    decisions: list[Decision] = []
    diverged: bool = False  # the schedule could not be followed
    faults_injected: int = 0
    exit_code: int | None = None  # of a worker that crashed at a named point
    seen_when_held: list[int] = []
    power_cuts: dict[object, tuple[int | None, Survivors]] = {}  # from a survey: one for each result
    notes: list[str] = []
    took_shortcut: bool = False  # it began from a copied store, or skipped a recovery time
    timed_out: bool = False
    is_over: bool = False  # a call hung or ended its own process, which settles the verdict
    began_at: float = 0.0  # in Unix seconds, on the virtual clock
    ended_at: float = 0.0

    @property
    def was_undisturbed(self) -> bool:
        """One call at a time, with no fault and no kill."""
        overlap = any(earlier.end > later.start for earlier, later in pairwise(self.history.calls))
        return not overlap and all(event.what in ROUTINE for event in self.events)

    def as_scenario(self) -> Scenario:
        """The scenario with the choices that this run made, less the default ones at the end."""
        if all(action.schedule is None for action in self.scenario.actions):
            return self.scenario
        decisions = list(self.decisions)
        while decisions and decisions[-1].chosen == (decisions[-1].current or decisions[-1].options[0]):
            decisions.pop()
        return self.scenario.with_schedule([decision.chosen for decision in decisions])

    def steps(self, action: Action | None = None) -> list[Step]:
        """All that were made or failed, or those of that very call of the scenario."""
        return [event.step for event in self.step_events(action) if event.step]

    def step_events(self, action: Action | None = None) -> list[Event]:
        return [
            event
            for event in self.events
            if event.step and event.what == "step" and (action is None or self.actions[event.call] is action)
        ]
