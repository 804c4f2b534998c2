"""Every place at which a scenario's faults can strike."""

from collections.abc import Iterator

from msgspec.structs import replace

from harness.running import mishaps
from harness.running.record import Run
from harness.scenario.format import Action, Fault, Scenario
from harness.scenario.schedule import to_turns
from harness.search.schedules import DEFAULT_PREEMPTIONS, search_schedules
from harness.search.trial import Trial


def strike_everywhere(trial: Trial, scenario: Scenario, placed: int = 0) -> None:
    """Try each place for the first fault that is not yet `placed`, and under each of those the next fault."""
    struck_calls = [call for call in scenario.calls() if call.fault]
    call, *later = struck_calls[placed:]
    assert call.fault
    probe = replace(call, fault=Fault(call.fault.kind))
    rehearsal = _in_default_order(scenario.with_call(call, probe), probe)
    for other in later:
        rehearsal = rehearsal.with_call(other, replace(other, fault=None))
    run = trial.attempt(rehearsal, surveyed=probe if call.fault.kind == "power_cut" else None)
    group = next(
        (
            step
            for step in scenario.actions
            if step.together and step.is_scheduled and not any(each.fault for each in step.together)
        ),
        None,
    )
    places = list(_places(run, probe, only_changes=len(struck_calls) > 1 or group is not None))
    if group:  # a whole search follows each, so only where the victim has just begun and has nearly finished
        places = list(dict.fromkeys(places[:1] + places[-2:-1]))
    for fault in places:
        struck = replace(call, fault=fault)
        variant = _with_rival(scenario.with_call(call, struck), struck, run, probe)
        if later:
            strike_everywhere(trial, variant, placed + 1)
        elif group:
            opens = any(each.call == "open" for each in group.together)  # which makes many more steps
            search_schedules(trial, variant, DEFAULT_PREEMPTIONS - opens)
        else:
            trial.attempt(variant, faults=placed + 1)


def _places(run: Run, probe: Action, *, only_changes: bool) -> Iterator[Fault]:
    assert probe.fault
    kind, accesses = probe.fault.kind, run.accesses(probe)
    if kind == "power_cut":
        yield from (Fault(kind, at, keep) for at, keep in run.power_cuts)
    elif kind != "kill":
        yield from (Fault(kind, at) for at, access in enumerate(accesses) if mishaps.can_fail(kind, access))
    elif only_changes:  # two kills leave no store that one kill right after a change does not
        yield from (Fault(kind, at) for at, access in enumerate(accesses, 1) if access.changes_storage)
    else:  # the rehearsal was the kill at the end
        yield from (Fault(kind, at) for at in range(len(accesses)))


def _group_of(scenario: Scenario, call: Action) -> int | None:
    steps = enumerate(scenario.actions)
    return next((index for index, step in steps if any(each is call for each in step.together)), None)


def _in_default_order(scenario: Scenario, call: Action) -> Scenario:
    index = _group_of(scenario, call)
    return (
        scenario
        if index is None
        else scenario.with_action(index, replace(scenario.actions[index], schedule=[]))
    )


def _with_rival(scenario: Scenario, struck: Action, rehearsal: Run, probe: Action) -> Scenario:
    """In a group, the next worker gets its turn while the victim stands at the fatal step."""
    index = _group_of(scenario, struck)
    if index is None or struck.fault is None or struck.fault.at is None:
        return scenario
    steps = [
        n for n, e in enumerate(rehearsal.events) if e.what == "step" and rehearsal.steps[e.call] is probe
    ]
    fatal = steps[min(struck.fault.at, len(steps) - 1)]
    choices = [decision.chosen for decision in rehearsal.decisions if decision.event < fatal]
    options = next((decision.options for decision in rehearsal.decisions if decision.event == fatal), ())
    rival = [option for option in options if option != struck.worker][:1]
    return scenario.with_action(index, replace(scenario.actions[index], schedule=to_turns(choices + rival)))
