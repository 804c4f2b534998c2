"""The unit of work: one named thing to explore, and what came of it."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from types import MappingProxyType
from typing import NamedTuple
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import Inconclusive, Unmodelled, UsageError
from harness.results import Verdict
from harness.running.record import Options
from harness.running.runner import Runner
from harness.scenario.format import MAX_AMOUNT, Action, Scenario
from harness.search.counterexample import Counterexample, counterexample
from harness.search.exploration import Enough, Exploration, Limits
from harness.search.explore import explore

_LEAK = (
    "a charge made on one store shows on a new one. Keep all state under the `store` that __init__ is given."
)


class Outcome(Struct):
    verdict: Verdict
    runs: int = 0
    started: float = 0.0
    ended: float = 0.0
    reason: str = ""
    exceptions: dict[str, int] = {}
    counterexamples: list[Counterexample] = []
    is_unmodelled: bool = False  # so no other workload of the check can make it pass
    saw_changes: bool = False
    hung: bool = False
    hung_unprovoked: bool = False  # with no race or fault, so every other check would hang too


class Workload(NamedTuple):
    name: str  # parts of one search, which jobs can share, have the same name
    search: Callable[[Exploration], None]  # picklable: it travels to a job
    shrinks: bool = True

    def run(self, limits: Limits, runner: Runner) -> Outcome:
        exploration, is_unmodelled = Exploration(runner, limits), False
        try:
            with suppress(Enough):
                self.search(exploration)
        except Inconclusive as error:
            exploration.doubt, is_unmodelled = str(error), isinstance(error, Unmodelled)
        for kind in exploration.failures.keys() & {"phantom_charge", "wrong_answer"}:
            if _outlives_store(runner, at_same_path=False):
                raise UsageError(f"{runner.spec.label}: {_LEAK}")
            is_scheduled = exploration.failures[kind].run.scenario.is_scheduled
            if is_scheduled and _outlives_store(runner, at_same_path=True):
                del exploration.failures[kind]
                exploration.doubt, is_unmodelled = _LEAK, True
        hangs = [failure.run for failure in exploration.failures.values() if failure.run.timed_out]
        return Outcome(
            verdict="fail" if exploration.failures else "inconclusive" if exploration.doubt else "pass",
            counterexamples=[
                counterexample(runner, failure, self.name, smallest=self.shrinks)
                for failure in exploration.failures.values()
            ],
            runs=exploration.runs,
            started=exploration.started,
            ended=time.monotonic(),
            reason=exploration.doubt,
            exceptions=dict(exploration.exceptions),
            is_unmodelled=is_unmodelled,
            saw_changes=exploration.saw_changes,
            hung=bool(hangs),
            hung_unprovoked=any(run.was_undisturbed for run in hangs),
        )


class Plan(NamedTuple):
    """What a check will do for one target."""

    workloads: list[Workload]
    covered: str = ""
    not_applicable: str = ""  # the reason, if so
    shortfall: str = ""  # why even a clean search is inconclusive
    needs_steps: bool = False
    unpaired: Mapping[str, str] = MappingProxyType({})  # scenarios and golden entries that lack their twin


@cache
def _outlives_store(runner: Runner, *, at_same_path: bool) -> bool:
    """A target that ignores `store` would otherwise fail every check, and none would say why."""
    nothing = Scenario(kind=runner.traits.kind, cap=MAX_AMOUNT)
    charge = replace(nothing, actions=[Action(call="reserve", op=uuid4().hex, amount=1)])

    def readings(scenario: Scenario) -> list[object]:
        run = runner.run(scenario, Options(exact=True, inspected=at_same_path))
        return [call.answer for call in run.history.calls if call.name == "exposure"]

    try:
        before, after, later = map(readings, (nothing, charge, nothing))
    except Unmodelled:
        return True
    return bool(before and later and before != after == later)


def exploring(table: Mapping[str, list[Scenario]]) -> list[Workload]:
    """A workload for each name, which gives each of its scenarios the search that it calls for."""
    return [Workload(name, partial(explore_each, scenarios)) for name, scenarios in table.items()]


def explore_each(scenarios: list[Scenario], exploration: Exploration) -> None:
    for scenario in scenarios:
        explore(exploration, scenario)
