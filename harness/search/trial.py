"""Runs and judges the runs of one workload, and keeps count."""

import time
from collections import Counter
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.errors import Inconclusive
from harness.history import Violation, ViolationKind
from harness.judge import judge
from harness.running.bench import Bench
from harness.running.record import Run
from harness.scenario.format import Scenario
from harness.search.calendar import hour_changed
from harness.search.provider import audit

MAX_RUNS = 50_000
RUNS_AFTER_A_FAILURE = 25  # enough to meet other kinds of violation, which a baseline must tell apart
_TRIES_TO_FOLLOW = 3


class Enough(Exception):
    """The workload has failed, and further runs would add little."""


class Failure(NamedTuple):
    run: Run
    violation: Violation
    number: int
    seconds: float


def verdict_on(run: Run) -> Violation | None:
    return (audit(run.history) if run.scenario.stress else None) or judge(run.history)


class Trial:
    def __init__(
        self, bench: Bench, deadline: float | None = None, runs_after: int = RUNS_AFTER_A_FAILURE
    ) -> None:
        self.bench = bench
        self.runs = 0
        self.max_runs = MAX_RUNS
        self.confirms = True  # that a failure also shows without shortcuts
        self.unfollowed = 0  # planned runs that went another way each time
        self.exceptions: Counter[str] = Counter()
        self.failures: dict[ViolationKind, Failure] = {}
        self.doubt = ""  # why a pass would not be one
        self.saw_steps = False
        self.saw_changes = False
        self.started = time.monotonic()
        self._deadline = deadline
        self._runs_after = runs_after

    @property
    def out_of_time(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def attempt(self, scenario: Scenario, *, faults: int = 0, **options: Any) -> Run:
        """Make a run that follows its schedule and meets that many `faults`, if the target allows."""
        for _ in range(_TRIES_TO_FOLLOW):
            run, violation = self.observe(scenario, **options)
            if violation or not (run.diverged or run.struck < faults):
                break
        else:
            self.unfollowed += 1
        if violation:
            self.note(run, violation)
        if run.timed_out or any(
            self.runs >= each.number + self._runs_after for each in self.failures.values()
        ):
            raise Enough
        return run

    def observe(self, scenario: Scenario, **options: Any) -> tuple[Run, Violation | None]:
        self.check_limits()
        run = self.bench.run(scenario, inspected=self.runs == 0 and scenario.is_scheduled, **options)
        self.count(run)
        try:
            violation = verdict_on(run)
        except Inconclusive as undecided:
            self.doubt, violation = self.doubt or str(undecided), None
        if violation and not run.timed_out and hour_changed(run.began_at, run.ended_at):
            self.bench.clock_not_before = run.ended_at
            return self.observe(scenario, **options)
        if violation and violation.kind not in self.failures and self._shortcut_misled(run):
            return self.observe(scenario, **options)
        if (
            violation
            and violation.kind == "bad_input"
            and not run.history.calls[violation.call or 0].bad_amount
        ):
            return self._without_bad_amounts(scenario) or (run, violation)
        return run, violation

    def _without_bad_amounts(self, scenario: Scenario) -> tuple[Run, Violation] | None:
        """A bad amount is not to blame for what goes wrong without it too."""
        run = self.bench.run(
            replace(scenario, actions=[step for step in scenario.actions if step.bad_amount is None])
        )
        violation = verdict_on(run)
        return (run, violation) if violation and violation.kind != "bad_input" else None

    def check_limits(self) -> None:
        if self.out_of_time:
            raise Inconclusive("the time limit came before the search was complete. Raise --time-limit.")
        if self.runs >= self.max_runs:
            raise Inconclusive(
                f"a workload has over {self.max_runs:,} runs. Make fewer storage steps per call."
            )

    def count(self, run: Run) -> None:
        self.runs += 1
        self.doubt = self.doubt or run.blind_spots.reason
        self.saw_steps = self.saw_steps or any(event.access for event in run.events)
        self.saw_changes = self.saw_changes or any(e.access and e.access.changes_storage for e in run.events)
        self.exceptions.update(
            call.error.partition(":")[0] for call in run.history.calls if call.status == "raised"
        )

    def note(self, run: Run, violation: Violation) -> None:
        self.failures.setdefault(
            violation.kind, Failure(run, violation, self.runs, time.monotonic() - self.started)
        )

    def _shortcut_misled(self, run: Run) -> bool:
        """A shortcut must never be the cause of an alarm. If one is, the bench takes no more."""
        scenario = run.as_scenario()
        if not self.confirms or not run.took_shortcut or run.timed_out:
            return False
        if verdict_on(self.bench.run(scenario, "plain")):
            return False
        # If it does not come back with shortcuts either, it is the target's own, and a matter of chance.
        self.bench.run(scenario)
        self.bench.shortcuts = not all(verdict_on(self.bench.run(scenario)) for _ in range(_TRIES_TO_FOLLOW))
        return not self.bench.shortcuts
