"""Cuts a failing scenario down to the fewest workers, calls and switches that still fail in the same way."""

import contextlib
import time
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from harness.errors import Inconclusive
from harness.history import ViolationKind
from harness.running.runner import Runner
from harness.scenario.format import Action, Scenario
from harness.scenario.schedule import KEEP_TRYING
from harness.search.exploration import Enough, Exploration, Limits
from harness.search.explore import explore

MAX_TRIES = 300
MAX_SECONDS = 10.0
_RUNS_WITH_FEWER_WORKERS = 60


def shrink(runner: Runner, scenario: Scenario, kind: ViolationKind) -> Scenario:
    deadline = time.monotonic() + MAX_SECONDS
    tries = 0
    shrunk = True
    while shrunk:
        shrunk = False
        for edits in (_fewer_actions, _fewer_calls, _fewer_workers, _fewer_switches):
            position = 0  # an edit that failed is not tried again until a later round
            while tries < MAX_TRIES and (candidate := next(islice(edits(scenario), position, None), None)):
                tries += 1
                smaller = _failing_form(runner, candidate, kind, deadline, search=edits is _fewer_calls)
                scenario, shrunk, position = (
                    (smaller, True, position) if smaller else (scenario, shrunk, position + 1)
                )
    return scenario


def _failing_form(
    runner: Runner, scenario: Scenario, kind: ViolationKind, deadline: float, *, search: bool
) -> Scenario | None:
    limits = Limits(deadline, fail_fast=True, max_runs=_RUNS_WITH_FEWER_WORKERS)
    exploration = Exploration(runner, limits, confirms=False)  # the final form is, and that is enough
    with contextlib.suppress(Enough, Inconclusive):
        run, violation = exploration.observe(scenario)
        if violation and violation.kind == kind:
            return run.as_scenario()
        if search and scenario.is_scheduled:  # without that call, the steps fall differently
            explore(exploration, scenario)
    return exploration.failures[kind].run.as_scenario() if kind in exploration.failures else None


def _fewer_actions(scenario: Scenario) -> Iterator[Scenario]:
    actions = scenario.actions
    size = len(actions) // 2
    while size:
        for end in range(len(actions), 0, -size):
            yield replace(scenario, actions=actions[: max(end - size, 0)] + actions[end:])
        size //= 2


def _fewer_calls(scenario: Scenario) -> Iterator[Scenario]:
    for index, action in enumerate(scenario.actions):
        if action.fault:
            yield scenario.with_action(index, replace(action, fault=None))
        for dropped in action.together if len(action.together) > 1 else ():
            calls = [call for call in action.together if call is not dropped]
            workers = {call.worker for call in calls}
            if len(workers) == 1:
                yield replace(
                    scenario, actions=[*scenario.actions[:index], *calls, *scenario.actions[index + 1 :]]
                )
            else:
                turns = action.schedule and [turn for turn in action.schedule if _worker_of(turn) in workers]
                yield scenario.with_action(index, Action(together=calls, schedule=turns))


def _fewer_workers(scenario: Scenario) -> Iterator[Scenario]:
    names = list(dict.fromkeys(call.worker for call in scenario.calls()))
    grouped = {call.worker for action in scenario.actions for call in action.together}
    for name in names[1:]:
        if name not in grouped:
            actions = [
                replace(action, worker=names[0]) if action.worker == name and action.call else action
                for action in scenario.actions
            ]
            yield replace(scenario, actions=actions)


def _fewer_switches(scenario: Scenario) -> Iterator[Scenario]:
    for index, action in enumerate(scenario.actions):
        turns = action.schedule or []
        for dropped in reversed(range(len(turns) if len(turns) > 2 else 0)):
            yield scenario.with_action(
                index, replace(action, schedule=turns[:dropped] + turns[dropped + 1 :])
            )


def _worker_of(turn: str) -> str:
    return turn.split()[0].removesuffix(KEEP_TRYING)
