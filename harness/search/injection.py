"""Every place at which a scenario's faults can be injected."""

from collections.abc import Iterator

from msgspec.structs import replace

from harness.running.record import Options, Run
from harness.scenario.format import Action, Fault, Scenario
from harness.scenario.schedule import to_turns
from harness.search.exploration import Exploration
from harness.search.schedules import search_schedules
from harness.steps.step import CHANGES, ONLY_LOOKS, Step, can_fail


def inject_everywhere(exploration: Exploration, scenario: Scenario, placed: int = 0) -> None:
    """Try each place for the first fault that is not yet `placed`, and under each of those the next fault."""
    faulted_calls = [call for call in scenario.calls() if call.fault]
    call, *later = faulted_calls[placed:]
    assert call.fault
    probe = replace(call, fault=Fault(call.fault.kind))
    trial = _in_default_order(scenario.with_call(call, probe), probe)
    for other in later:
        trial = trial.with_call(other, replace(other, fault=None))
    run = exploration.attempt(trial, Options(surveyed=probe))
    is_raced = any(
        action.together and action.is_scheduled and not any(each.fault for each in action.together)
        for action in scenario.actions
    )
    has_rival = _group_of(scenario, call) is not None
    places = list(_places(run, probe, only_changes=len(faulted_calls) > 1 or is_raced, has_rival=has_rival))
    if is_raced:  # a whole search follows each, so only where the call has just begun and has nearly finished
        places = list(dict.fromkeys(places[:1] + places[-2:-1]))
    for fault in places:
        faulted = replace(call, fault=fault)
        variant = _with_rival(scenario.with_call(call, faulted), faulted, run, probe)
        if later:
            inject_everywhere(exploration, variant, placed + 1)
        elif is_raced:
            search_schedules(exploration, variant)
        else:
            exploration.attempt(variant, faults=placed + 1)


def _places(run: Run, probe: Action, *, only_changes: bool, has_rival: bool) -> Iterator[Fault]:
    assert probe.fault
    kind, steps = probe.fault.kind, run.steps(probe)
    if kind == "power_cut":
        yield from (Fault(kind, at, keep) for at, keep in run.power_cuts.values())
    elif kind != "kill":
        yield from (Fault(kind, at) for at, step in enumerate(steps) if can_fail(step, kind))
    elif only_changes:  # two kills leave no store that one kill right after a change does not
        yield from (Fault(kind, at) for at, step in enumerate(steps, 1) if step.changes_store)
    else:  # the trial run was the kill at the end
        yield from (Fault(kind, at) for at in range(len(steps)) if _kill_differs(steps, at, has_rival))


def _kill_differs(steps: list[Step], at: int, has_rival: bool) -> bool:
    """A kill after a step that only looks leaves what a kill before it does. So does one after a lock step,
    unless a rival is there to meet the lock. SQLite publishes a commit between two steps, so the last place
    before each change counts too."""
    if at == 0 or steps[at - 1].kind in CHANGES or steps[at].kind in CHANGES:
        return True
    return has_rival and steps[at - 1].kind not in ONLY_LOOKS


def _group_of(scenario: Scenario, call: Action) -> int | None:
    actions = enumerate(scenario.actions)
    return next((index for index, action in actions if any(each is call for each in action.together)), None)


def _in_default_order(scenario: Scenario, call: Action) -> Scenario:
    if (index := _group_of(scenario, call)) is None:
        return scenario
    return scenario.with_action(index, replace(scenario.actions[index], schedule=[]))


def _with_rival(scenario: Scenario, faulted: Action, trial: Run, probe: Action) -> Scenario:
    """In a group, the next worker gets its turn while the faulted one stands at the fatal step."""
    index = _group_of(scenario, faulted)
    if index is None or faulted.fault is None or faulted.fault.at is None:
        return scenario
    own = trial.step_events(probe)
    fatal = trial.events.index(own[min(faulted.fault.at, len(own) - 1)])
    choices = [decision.chosen for decision in trial.decisions if decision.event < fatal]
    options = next((decision.options for decision in trial.decisions if decision.event == fatal), ())
    rival = [option for option in options if option != faulted.worker][:1]
    return scenario.with_action(index, replace(scenario.actions[index], schedule=to_turns(choices + rival)))
