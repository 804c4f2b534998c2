"""Makes and judges the runs of one workload, and keeps count."""

import time
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import Inconclusive
from harness.history import Violation, ViolationKind
from harness.judge import judge
from harness.running.record import Options, Run
from harness.running.runner import USUAL, Runner
from harness.scenario.format import Scenario
from harness.search.hours import hour_changed

MAX_RUNS = 50_000
DEFAULT_PREEMPTIONS = 2  # for two workers; each further worker takes one off, down to one
RUNS_AFTER_A_FAILURE = 25  # enough to meet other kinds of violation, which a baseline must tell apart
_TRIES_TO_FOLLOW = 4
_STEPS_VARY = (
    "the target's steps vary from run to run, so a planned run could not be made."
    " Take timers and randomness out of its storage code."
)
_COPY_DIFFERS = "`create` sets up state that a copy of the store lacks. Keep the state under `store`."


class Enough(Exception):
    """The workload can no longer pass, and further runs would add little."""


class Limits(NamedTuple):
    deadline: float | None = None  # on the monotonic clock
    fail_fast: bool = False
    preemptions: int = DEFAULT_PREEMPTIONS
    max_runs: int = MAX_RUNS


class Failure(NamedTuple):
    run: Run
    violation: Violation
    number: int
    seconds: float


class Exploration:
    def __init__(self, runner: Runner, limits: Limits, *, confirms: bool = True) -> None:
        """It `confirms` that a failure is not the work of a shortcut."""
        self.runner, self.limits, self._confirms = runner, limits, confirms
        self.runs = 0
        self.exceptions: Counter[str] = Counter()
        self.failures: dict[ViolationKind, Failure] = {}
        self.doubt = ""  # why a pass would not be one
        self.saw_changes = False
        self.started = time.monotonic()
        self._last_run = float("inf")

    @property
    def out_of_time(self) -> bool:
        return self.limits.deadline is not None and time.monotonic() > self.limits.deadline

    def attempt(self, scenario: Scenario, options: Options = USUAL, *, faults: int = 0) -> Run:
        """Make a run that follows its schedule and meets that many `faults`, if the target allows."""
        for _ in range(_TRIES_TO_FOLLOW):
            run, violation = self.observe(scenario, options)
            if violation or not (run.diverged or run.faults_injected < faults):
                break
        else:
            self.doubt = self.doubt or _STEPS_VARY
            self._last_run = min(self._last_run, self.runs + RUNS_AFTER_A_FAILURE)
        if violation:
            self.note(run, violation)
        if run.timed_out or self.runs >= self._last_run:
            raise Enough
        return run

    def observe(self, scenario: Scenario, options: Options = USUAL) -> tuple[Run, Violation | None]:
        self.check_limits()
        options = options._replace(inspected=not self.runs and scenario.is_scheduled)
        run, violation = self._run(scenario, options)
        self.count(run)
        if not violation or run.timed_out:
            return run, violation
        if hour_changed(run.began_at, run.ended_at):
            return self.observe(scenario, options._replace(not_before=run.ended_at))
        if self._confirms and run.took_shortcut and violation.kind not in self.failures:
            exact = self._run(scenario, options._replace(exact=True))
            # If it does not come back with the shortcut either, it is the target's own, and up to chance.
            if exact[1] or self._run(scenario, options)[1]:
                if not (exact[1] or self.runner.traits.recovery_s):  # so only the copy is to blame
                    self.doubt = self.doubt or _COPY_DIFFERS
                return exact
        if violation.kind == "bad_input" and not run.history.calls[violation.call or 0].bad_amount:
            # A bad amount is not to blame for what goes wrong without it too.
            actions = [action for action in scenario.actions if action.bad_amount is None]
            plain = self._run(replace(scenario, actions=actions), options)
            if plain[1] and plain[1].kind != "bad_input":
                return plain
        return run, violation

    def check_limits(self) -> None:
        if self.out_of_time:
            raise Inconclusive("the time limit came before the search was complete. Raise --time-limit.")
        if self.runs >= self.limits.max_runs:
            raise Inconclusive(f"a workload has over {self.runs:,} runs. Make fewer storage steps per call.")

    def count(self, run: Run) -> None:
        self.runs += 1
        self.saw_changes = self.saw_changes or any(step.changes_store for step in run.steps())
        self.exceptions.update(
            call.error.partition(":")[0] for call in run.history.calls if call.status == "raised"
        )

    def note(self, run: Run, violation: Violation) -> None:
        seconds = time.monotonic() - self.started
        self.failures.setdefault(violation.kind, Failure(run, violation, self.runs, seconds))
        self._last_run = min(
            self._last_run, self.runs + (0 if self.limits.fail_fast else RUNS_AFTER_A_FAILURE)
        )

    def _run(self, scenario: Scenario, options: Options) -> tuple[Run, Violation | None]:
        run = self.runner.run(scenario, options)
        try:
            return run, judge(run.history)
        except Inconclusive as undecided:
            self.doubt = self.doubt or str(undecided)
            return run, None
