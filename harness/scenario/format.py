"""The one format that stories, generated workloads and saved counterexamples share."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from harness.history import CallName, Kind, ViolationKind
from harness.scenario.schedule import to_turns

FORMAT = 2
CAP = 100  # unless a scenario gives its own
MAX_AMOUNT = 10**12
MAX_PROCESSES = 120
READER = "reader"  # the new process that reads the store when the story is over

Count = Annotated[int, Meta(ge=0)]
CommitPoint = Literal[
    "reserve_before_commit",
    "reserve_after_commit",
    "claim_before_commit",
    "claim_after_commit",
    "settle_before_commit",
    "settle_after_commit",
]
FaultKind = Literal[
    "kill", "stall", "power_cut", "disk_full", "io_error", "lost_request", "lost_reply", "store_down"
]


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A table in a file."""


class Survivors(Record, frozen=True):
    """How much of what was not yet synced is on the disk after a power cut."""

    names: Count = 0  # the first so many changes to directories
    writes: Count = 0  # the first so many writes
    torn: Literal["head", "tail"] | None = None  # and this end of the next write
    without: Count | None = None  # but not this one of them, counted from 0


class Fault(Record, frozen=True):
    kind: FaultKind
    at: Count | None = None  # it comes after this many storage steps of the call; None: at its end
    keep: Survivors = Survivors()


class Action(Record, frozen=True):
    """One call by one worker, or several calls `together`."""

    worker: str = "A"
    call: CallName | Literal["restart", "wipe"] | None = None
    op: str = ""
    amount: Annotated[int, Meta(ge=0, le=MAX_AMOUNT)] | None = None
    bad_amount: int | float | str | bool | None = None
    tool: str = "search"
    arguments: dict[str, str] = {}
    quote: str = "price-v1"
    evidence: str | None = None  # "invoice-OP" unless given
    crash: CommitPoint | None = None
    hold: Literal["after_read"] | None = None
    fault: Fault | None = None
    together: "list[Action]" = []
    schedule: list[str] | None = None  # None: the calls start from a barrier and run freely

    @property
    def calls(self) -> "list[Action]":
        return self.together or [self]

    @property
    def is_scheduled(self) -> bool:
        return self.schedule is not None or any(call.fault for call in self.calls)


OPEN = Action(call="open")
EXPOSURE = Action(call="exposure")
SNAPSHOT = Action(call="snapshot")
RESTART = Action(call="restart")


class Stress(Record, frozen=True):
    """Free-running agents, in place of actions."""

    seed: int
    workers: Annotated[int, Meta(ge=1)]
    calls: Annotated[int, Meta(ge=1, le=1_000_000)]
    kills: Count


class Result(Record, frozen=True):
    """One entry of a golden file."""

    outcomes: dict[str, Count]
    exposure: int | float | str | None
    exit_code: int | None = None
    states: dict[str, Count] | None = None
    remaining: int | None = None
    frozen: bool | None = None
    exposure_at_end: int | float | str | None = None
    readings: list[int | float | str] | None = None
    free_when_read: list[int] | None = None
    admitted: int | None = None
    errors: list[str] | None = None


class Origin(Record, frozen=True):
    """Where a counterexample came from."""

    check: str
    workload: str
    violation: ViolationKind
    target: str = ""  # paths are relative to the file
    command: list[str] = []
    expected: Result | None = None  # the golden entry that it missed
    preemptions: Annotated[int, Meta(ge=0, le=100)] | None = None  # the bound that it takes to find it


class Scenario(Record, frozen=True):
    story: str = ""
    kind: Kind = "ledger"
    control: bool = False  # run the built-in JSON-file guard, whatever the target
    own_interpreters: bool = False  # slower to start, but no two workers share Python's hash seed
    cap: Annotated[int, Meta(ge=1, le=MAX_AMOUNT)] = CAP
    actions: list[Action] = field(default_factory=list, name="steps")
    stress: Stress | None = None
    found: Origin | None = None
    format: int = FORMAT

    @property
    def is_scheduled(self) -> bool:
        return any(action.is_scheduled for action in self.actions)

    @property
    def stalls(self) -> bool:
        return any(call.fault and call.fault.kind == "stall" for call in self.calls())

    @property
    def is_story(self) -> bool:
        """Whether it has a golden entry or named crash points, and so is run just as it was written."""
        return bool(self.found and self.found.expected) or any(action.crash for action in self.actions)

    @property
    def processes(self) -> int:
        """The most that a run can need: a reader, the workers, and one more for each death."""
        if self.stress:
            return 1 + self.stress.workers + self.stress.kills
        workers = len({call.worker for call in self.calls()})
        deaths = sum(
            2 if call.crash else 0 if not call.fault else workers if call.fault.kind == "power_cut" else 1
            for call in self.calls()
        )
        # A worker that raises in a scheduled group ends, and a later action may need it again.
        deaths += sum(len(action.together) for action in self.actions[:-1] if action.is_scheduled)
        return 1 + workers + deaths + sum(action.call == "restart" for action in self.actions)

    @property
    def most_preemptions(self) -> int:
        """A bound for a search that takes in its own schedule."""
        if self.found and self.found.preemptions is not None:
            return self.found.preemptions
        return max((len(action.schedule or ()) - 1 for action in self.actions), default=0)

    def calls(self) -> Iterator[Action]:
        return (call for action in self.actions for call in action.calls)

    def with_action(self, index: int, action: Action) -> "Scenario":
        return replace(self, actions=[*self.actions[:index], action, *self.actions[index + 1 :]])

    @property
    def raced(self) -> int:
        """The index of the last action that has a schedule."""
        return max(index for index, action in enumerate(self.actions) if action.schedule is not None)

    def with_schedule(self, choices: list[str]) -> "Scenario":
        return self.with_action(self.raced, replace(self.actions[self.raced], schedule=to_turns(choices)))

    def index_of(self, call: Action) -> int:
        """The index of the action that holds that very call, not another equal to it."""
        return next(n for n, action in enumerate(self.actions) if any(each is call for each in action.calls))

    def with_call(self, old: Action, new: Action) -> "Scenario":
        action = self.actions[index := self.index_of(old)]
        calls = [new if call is old else call for call in action.together]
        return self.with_action(index, replace(action, together=calls) if calls else new)
