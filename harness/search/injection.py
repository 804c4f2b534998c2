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
    index = scenario.index_of(call)
    has_rival = bool(scenario.actions[index].together)
    if has_rival:
        scenario = scenario.with_action(index, replace(scenario.actions[index], schedule=[]))
    trial = scenario.with_call(call, probe)
    for other in later:
        trial = trial.with_call(other, replace(other, fault=None))
    run = exploration.attempt(trial, Options(surveyed=probe))
    is_raced = any(
        action.together and action.is_scheduled and not any(each.fault for each in action.together)
        for action in scenario.actions
    )
    places = list(_places(run, probe, only_changes=len(faulted_calls) > 1 or is_raced, has_rival=has_rival))
    if is_raced:  # a whole search follows each, so only where the call has just begun and has nearly finished
        places = list(dict.fromkeys(places[:1] + places[-2:-1]))
    for fault in places:
        variant = scenario.with_call(call, replace(call, fault=fault))
        if has_rival and fault.at is not None:
            schedule = _rivals_turn(run, probe, fault.at)
            variant = variant.with_action(index, replace(variant.actions[index], schedule=schedule))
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


def _rivals_turn(trial: Run, probe: Action, at: int) -> list[str]:
    """The schedule that gives the next worker its turn while the faulted one stands at the fatal step."""
    own = trial.step_events(probe)
    fatal = trial.events.index(own[min(at, len(own) - 1)])
    choices = [decision.chosen for decision in trial.decisions if decision.event < fatal]
    options = next((decision.options for decision in trial.decisions if decision.event == fatal), ())
    return to_turns(choices + [option for option in options if option != probe.worker][:1])
