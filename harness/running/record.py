"""Everything that one run leaves behind."""

from itertools import pairwise

from msgspec import Struct

from harness.gate.access import Access
from harness.gate.blind_spots import BlindSpots
from harness.history import History
from harness.scenario.format import Action, Scenario, Survivors


class Event(Struct, gc=False):
    """A call begins, makes a storage step, meets a mishap or ends."""

    worker: str
    call: int  # its index in the history, or -1 for a mishap outside any call
    what: str  # "begin", "step", "end", or the mishap
    access: Access | None = None
    line: str = ""  # "path:number" of the target's own code


class Decision(Struct, gc=False):
    """A moment at which more than one worker could move."""

    options: tuple[str, ...]
    chosen: str
    current: str  # the worker that could have gone on, so that any other choice preempts it; or ""
    event: int  # how many events came before


class Run(Struct):
    scenario: Scenario
    history: History
    blind_spots: BlindSpots
    events: list[Event] = []
    steps: list[Action] = []  # the scenario's step behind each call of the history
    decisions: list[Decision] = []
    diverged: bool = False  # the schedule could not be followed
    struck: int = 0  # faults that fired
    exit_code: int | None = None  # of a worker that crashed at a named point
    seen_when_held: list[int] = []
    power_cuts: list[tuple[int | None, Survivors]] = []  # from a survey: each cut that leaves a new disk
    notes: list[str] = []
    took_shortcut: bool = False  # a copied store, a worker used again, or a skipped recovery time
    timed_out: bool = False
    is_over: bool = False  # a call hung or ended its own process, which settles the verdict
    began_at: float = 0.0  # in Unix seconds, on the virtual clock
    ended_at: float = 0.0

    @property
    def was_undisturbed(self) -> bool:
        """One call at a time, with no fault and no kill."""
        calls = self.history.calls
        overlap = any(earlier.end > later.start for earlier, later in pairwise(calls))
        return not overlap and all(event.what in ("begin", "step", "wait", "end") for event in self.events)

    def as_scenario(self) -> Scenario:
        """The scenario with the choices that this run made, less the default ones at the end."""
        if all(step.schedule is None for step in self.scenario.actions):
            return self.scenario
        decisions = list(self.decisions)
        while decisions and decisions[-1].chosen == (decisions[-1].current or decisions[-1].options[0]):
            decisions.pop()
        return self.scenario.with_schedule([decision.chosen for decision in decisions])

    def accesses(self, step: Action) -> list[Access]:
        """The storage steps of that very call of the scenario."""
        return [
            event.access
            for event in self.events
            if event.what == "step" and event.access and self.steps[event.call] is step
        ]
