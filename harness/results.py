"""What the checks found, as plain data. Every report is drawn from this."""

from typing import Literal

from msgspec import Struct, field

from harness.history import ViolationKind

Verdict = Literal["pass", "fail", "inconclusive", "not_applicable"]
CHECKS = ("scenarios", "input", "model", "race", "crash", "power", "faults", "stress")


class Moment(Struct, omit_defaults=True):
    """One line of a counterexample's timeline: a call, a storage step within it, or a fault."""

    worker: str  # empty for a fault of every worker, such as a power cut
    call: str = ""  # "reserve(a, 60)", on the first line of a call
    source: str = ""  # "guard.py:12"
    code: str = ""  # the text of that line
    action: str = ""  # "write state.json", or a whole statement
    answer: str = ""  # "True" or "raised OSError: ...", on the last line of a call
    fault: str = field(default="", name="mishap")  # "killed", "disk full", ...: in place of `action`
    owed: int = 0  # the exposure that the calls acknowledged so far add up to
    exposure: float | None = None  # what the target reported, if this line is a reading


class Finding(Struct):
    """A violation, with the counterexample that shows it."""

    kind: ViolationKind
    message: str
    workload: str  # stable across runs and seeds; the scenario's name in `scenarios`
    cap: int
    run: int = 1  # which run of the workload first showed it
    seconds: float = 0.0  # how long that took
    timeline: list[Moment] = []
    notes: list[str] = []  # such as the sync that is missing
    reproduced: bool = True  # False: seen once, and running it again did not show it
    replay: str = ""  # the path of its scenario file
    history: str = ""  # the path of its saved history
    known: bool = False  # the baseline lists it


class CheckResult(Struct):
    verdict: Verdict
    runs: int = 0
    seconds: float = 0.0
    covered: str = ""  # the bound that a pass holds within
    reason: str = ""  # why it is inconclusive or not applicable
    workloads: dict[str, Verdict] = {}
    exceptions: dict[str, int] = {}  # how often the target raised each type
    violations: list[Finding] = []


class Failure(Struct, frozen=True, order=True):
    """What a baseline knows of a finding."""

    check: str
    kind: str
    workload: str


class Report(Struct):
    verdict: Verdict
    target: str
    seed: int
    checks: dict[str, CheckResult]
    mended: list[Failure] = []  # in the baseline, but their workloads now run without them
    format: int = 1
    not_tried: list[str] = []  # what no check covers for this target, as short phrases
