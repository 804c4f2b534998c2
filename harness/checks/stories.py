"""Runs a scenario file, and sums the run up in the form of a golden entry."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import Inconclusive, Unmodelled
from harness.history import Call, Snapshot, Violation
from harness.judge import judge
from harness.running.record import Options, Run
from harness.running.runner import Runner
from harness.scenario.format import READER, Action, Fault, Result, Scenario
from harness.scenario.golden import differences
from harness.search.moved_places import find_places, places_may_have_moved


class Story(NamedTuple):
    run: Run
    result: Result
    mismatches: list[str]  # with the golden entry
    violation: Violation | None


def run_story(runner: Runner, scenario: Scenario, expected: Result | None) -> Story:
    traits, crashes = runner.traits, [action for action in scenario.actions if action.crash]
    if not traits.commit_hook:
        for action in crashes:
            fault = _find_point(runner, scenario, action)
            scenario = scenario.with_call(action, replace(action, fault=fault))

    def tell(run: Run) -> Story:
        result = _result(run, crashes if traits.commit_hook else [])
        shows = {"snapshot": "snapshot" in traits.calls, "commit_hook": traits.commit_hook}
        missed = differences(expected, result, **shows) if expected else []
        return Story(run, result, missed, None if scenario.control else judge(run.history))

    story = tell(runner.run(scenario, Options(exact=True, inspected=scenario.is_scheduled)))
    if expected and story.mismatches and not story.violation and places_may_have_moved(story.run):
        run = find_places(runner, scenario, lambda run: not tell(run).mismatches)
        story = tell(run) if run else story
    placed = sum(call.fault.at is not None for call in scenario.calls() if call.fault)
    # Format 1 let a fault that never came go by, and its golden files say so.
    is_missed = scenario.format > 1 and story.run.faults_injected < placed
    if is_missed and not (story.mismatches or story.violation):
        raise Inconclusive("its fault does not fit the step that `at` names, so it never came. Change `at`.")
    return story


def _find_point(runner: Runner, scenario: Scenario, action: Action) -> Fault:
    """Kill the call at each of its steps, and see from which one on it has an effect."""
    before = scenario.actions[: scenario.index_of(action)]
    call = replace(action, crash=None)

    def aftermath(at: int | None) -> tuple[list[object], int]:
        faulted = replace(action, fault=Fault("kill", at))
        run = runner.run(replace(scenario, actions=[*before, faulted, call]), Options(inspected=at is None))
        killed = next((n for n, each in enumerate(run.actions) if each is faulted), 0)
        later = run.history.calls[killed + 1 :]
        return [(each.status, each.answer) for each in later], len(run.steps(faulted))

    try:
        at_end, steps = aftermath(None)
    except Unmodelled as error:
        raise Unmodelled(f"{error} Or give __init__ a commit_hook.") from None
    if not steps:
        raise Inconclusive("the call made no storage step. Give __init__ a commit_hook.")
    places = [*range(steps), None]
    seen = [*(aftermath(at)[0] for at in range(steps)), at_end]
    if action.crash and action.crash.endswith("before_commit"):
        return Fault("kill", [at for at, each in zip(places, seen, strict=True) if each == seen[0]][-1])
    return Fault("kill", next((at for at, each in zip(places, seen, strict=True) if each != seen[0]), None))


def _result(run: Run, hooked_crashes: list[Action]) -> Result:
    calls = run.history.calls
    own = [call for call in calls if call.worker != READER]
    returned = [call for call in own if call.status == "returned"]
    first_kill = next((call.end for call in own if call.status == "killed"), None)
    final = [call for call in calls if call.worker == READER and call.status == "returned"]
    # After a crash the first reading counts, and otherwise the last.
    readings = [call for call in final if call.start > first_kill] if first_kill else final[::-1]
    snapshot = next((call.answer for call in readings if isinstance(call.answer, Snapshot)), None)
    errors = [failure for call in calls if (failure := _failure(call))]
    killed = {id(action) for action, call in zip(run.actions, calls, strict=True) if call.status == "killed"}
    errors += [f"{action.crash} was never reached" for action in hooked_crashes if id(action) not in killed]
    is_guard = run.history.kind == "guard"
    return Result(
        outcomes=dict(Counter(_outcome(call) for call in returned if call.op)),
        exposure=_exposure(readings),
        exit_code=run.exit_code,
        states=dict(Counter(row.state for row in snapshot.calls)) if snapshot else None,
        remaining=snapshot.remaining if snapshot else None,
        frozen=snapshot.frozen if snapshot else None,
        exposure_at_end=_exposure(final[::-1]) if first_kill else None,
        readings=[_reading(call) for call in returned if call.name in ("exposure", "snapshot")] or None,
        free_when_read=run.seen_when_held or None,
        admitted=sum(call.amount for call in returned if call.answer is True) if is_guard else None,
        errors=sorted(set(errors)) or None,
    )


def _failure(call: Call) -> str | None:
    if call.status == "returned":
        is_unreadable = call.worker == READER and call.name != "open" and isinstance(call.answer, str)
        return f"{call.name} gave {call.answer}" if is_unreadable else None
    excused = call.status == "raised" and (call.bad_amount or call.faulted or call.recovering)
    if call.status == "killed" or excused:
        return None
    return f"{call.name} {call.status}{f': {call.error}' if call.error else ''}"


def _outcome(call: Call) -> str:
    if isinstance(call.answer, bool):
        return "admitted" if call.answer else "refused"
    return {"settle": "settled", "release": "released"}.get(call.name, str(call.answer))


def _reading(call: Call) -> int | float | str:
    answer = call.answer.exposure if isinstance(call.answer, Snapshot) else call.answer
    return "None" if answer is None else answer


def _exposure(readings: list[Call]) -> int | float | str | None:
    return next((_reading(call) for call in readings if call.name == "exposure"), None)
