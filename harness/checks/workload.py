"""The unit of work: one named thing to explore, and what came of it."""

import time
from collections.abc import Callable, Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import Inconclusive, UsageError
from harness.results import Verdict
from harness.running.bench import Bench
from harness.scenario.format import MAX_AMOUNT, Action, Scenario
from harness.search.counterexample import Counterexample, counterexample
from harness.search.explore import explore
from harness.search.trial import RUNS_AFTER_A_FAILURE, Enough, Trial

MAX_UNFOLLOWED_SHARE = 0.05


class Limits(NamedTuple):
    deadline: float | None = None  # on the monotonic clock
    fail_fast: bool = False


class Outcome(Struct):
    verdict: Verdict
    runs: int = 0
    started: float = 0.0
    ended: float = 0.0
    reason: str = ""
    exceptions: dict[str, int] = {}
    counterexamples: list[Counterexample] = []
    unfollowed: int = 0
    saw_changes: bool = False
    hung: bool = False
    hung_unprovoked: bool = False  # with no race or fault, so every other check would hang too


class Workload(NamedTuple):
    name: str  # parts of one search, which jobs can share, have the same name
    search: Callable[[Trial], None]  # picklable: it travels to a job
    shrinks: bool = True

    def run(self, limits: Limits, bench: Bench) -> Outcome:
        trial = Trial(bench, limits.deadline, 0 if limits.fail_fast else RUNS_AFTER_A_FAILURE)
        try:
            self.search(trial)
        except Enough:
            pass
        except Inconclusive as error:
            trial.doubt = str(error)
        if trial.unfollowed > MAX_UNFOLLOWED_SHARE * trial.runs:
            trial.doubt = trial.doubt or (
                f"the target's steps vary, so {trial.unfollowed} planned runs could not be made."
                " Take timers and randomness out of its storage code."
            )
        if not trial.failures.keys().isdisjoint(("phantom_charge", "wrong_answer")):
            _require_fresh_stores(bench)
        hangs = [failure.run for failure in trial.failures.values() if failure.run.timed_out]
        return Outcome(
            verdict="fail" if trial.failures else "inconclusive" if trial.doubt else "pass",
            counterexamples=[
                counterexample(bench, failure, self.name, smallest=self.shrinks)
                for failure in trial.failures.values()
            ],
            runs=trial.runs,
            started=trial.started,
            ended=time.monotonic(),
            reason=trial.doubt,
            exceptions=dict(trial.exceptions),
            unfollowed=trial.unfollowed,
            saw_changes=trial.saw_changes,
            hung=bool(hangs),
            hung_unprovoked=any(run.was_undisturbed for run in hangs),
        )


class Plan(NamedTuple):
    """What a check will do for one target."""

    workloads: list[Workload]
    covered: str = ""
    not_applicable: str = ""  # the reason, if so
    shortfall: str = ""  # why even a clean search is inconclusive
    uses_gate: bool = False
    unpaired: Mapping[str, str] = MappingProxyType({})  # scenarios and golden entries that lack their twin


@cache
def _require_fresh_stores(bench: Bench) -> None:
    """A target that ignores `store` would otherwise fail every check, and none would say why."""
    charge = Scenario(
        kind=bench.traits.kind, cap=MAX_AMOUNT, actions=[Action(call="reserve", op=uuid4().hex, amount=1)]
    )
    runs = [
        bench.run(scenario, "plain")
        for scenario in (replace(charge, actions=[]), charge, replace(charge, actions=[]))
    ]
    before, after, later = (
        [call.answer for call in run.history.calls if call.name == "exposure"] for run in runs
    )
    if before and later and before != after == later:
        raise UsageError(
            f"{bench.spec.label}: a charge made on one store shows on a new one. "
            "Keep all state under the `store` that __init__ is given."
        )


def explore_each(scenarios: list[Scenario], trial: Trial) -> None:
    for scenario in scenarios:
        explore(trial, scenario)
