"""Gives a scenario the search that its shape calls for."""

from harness.scenario.format import Scenario
from harness.search.schedules import DEFAULT_PREEMPTIONS, search_schedules
from harness.search.stall import stall_once
from harness.search.strikes import strike_everywhere
from harness.search.trial import Trial


def explore(trial: Trial, scenario: Scenario) -> None:
    kinds = {call.fault.kind for call in scenario.calls() if call.fault}
    if kinds == {"stall"} and _is_raced(scenario):
        stall_once(trial, scenario)
    elif kinds:
        strike_everywhere(trial, scenario)
    elif scenario.is_scheduled:
        search_schedules(trial, scenario, DEFAULT_PREEMPTIONS)
    else:
        trial.attempt(scenario)


def _is_raced(scenario: Scenario) -> bool:
    return any(
        len(action.together) > 1 and action.together[0].fault and action.schedule is not None
        for action in scenario.actions
    )
