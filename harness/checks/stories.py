"""Runs a scenario file, and sums the run up in the form of a golden entry."""

from collections import Counter

from msgspec.structs import replace

from harness.errors import Inconclusive
from harness.history import Call, Snapshot
from harness.running.bench import Bench
from harness.running.record import Run
from harness.scenario.format import READER, Action, Fault, Result, Scenario
from harness.scenario.golden import differences
from harness.targets.spec import Traits


def run_story(bench: Bench, scenario: Scenario, expected: Result | None) -> tuple[Run, Result]:
    """A result that is not the expected one always comes from a run without shortcuts."""
    crashes = [action for action in scenario.actions if action.crash]
    if not bench.traits.commit_hook:
        for action in crashes:
            scenario = scenario.with_call(action, replace(action, fault=_find_point(bench, scenario, action)))
    hooked = crashes if bench.traits.commit_hook else []
    run = bench.run(scenario, "quick" if expected else "plain")
    if (
        expected
        and run.took_shortcut
        and not run.timed_out
        and mismatches(expected, _result(run, hooked), bench.traits)
    ):
        run = bench.run(scenario, "plain")
    return run, _result(run, hooked)


def mismatches(expected: Result, seen: Result, traits: Traits) -> list[str]:
    return differences(expected, seen, snapshot="snapshot" in traits.calls, commit_hook=traits.commit_hook)


def _find_point(bench: Bench, scenario: Scenario, action: Action) -> Fault:
    """Kill the call at each of its steps, and see from which one on it has an effect."""
    before = scenario.actions[: next(index for index, each in enumerate(scenario.actions) if each is action)]
    call = replace(action, crash=None)

    def aftermath(at: int | None) -> tuple[list[object], int]:
        faulted = replace(action, fault=Fault("kill", at))
        run = bench.run(replace(scenario, actions=[*before, faulted, call]), inspected=at is None)
        if run.blind_spots.reason:
            raise Inconclusive(f"{run.blind_spots.reason} Or give __init__ a commit_hook.")
        killed = next((n for n, each in enumerate(run.steps) if each is faulted), 0)
        return [(later.status, later.answer) for later in run.history.calls[killed + 1 :]], len(
            run.accesses(faulted)
        )

    at_end, actions = aftermath(None)
    places = [*range(actions), None]
    seen = [*(aftermath(at)[0] for at in range(actions)), at_end]
    if not actions:
        raise Inconclusive("the gate saw no storage step in the call. Give __init__ a commit_hook.")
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
    errors = [
        f"{call.name} {call.status}{f': {call.error}' if call.error else ''}"
        for call in calls
        if _failed(call)
    ]
    errors += [
        f"{call.name} gave {call.answer}"
        for call in final
        if call.name != "open" and isinstance(call.answer, str)
    ]
    errors += [
        f"{action.crash} was never reached"
        for action in hooked_crashes
        if not any(
            made is action and call.status == "killed" for made, call in zip(run.steps, calls, strict=True)
        )
    ]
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


def _failed(call: Call) -> bool:
    excused = call.status == "raised" and (call.bad_amount or call.faulted or call.recovering)
    return call.status not in ("returned", "killed") and not excused


def _outcome(call: Call) -> str:
    if isinstance(call.answer, bool):
        return "admitted" if call.answer else "refused"
    return {"settle": "settled", "release": "released"}.get(call.name, str(call.answer))


def _reading(call: Call) -> int | float | str:
    answer = call.answer.exposure if isinstance(call.answer, Snapshot) else call.answer
    return "None" if answer is None else answer


def _exposure(readings: list[Call]) -> int | float | str | None:
    return next((_reading(call) for call in readings if call.name == "exposure"), None)
