"""Gives a scenario the search that its shape calls for."""

from harness.scenario.format import Scenario
from harness.search.exploration import Exploration
from harness.search.injection import inject_everywhere
from harness.search.schedules import search_schedules
from harness.search.stall import stall_once


def explore(exploration: Exploration, scenario: Scenario) -> None:
    kinds = {call.fault.kind for call in scenario.calls() if call.fault}
    if kinds == {"stall"} and _is_raced(scenario):
        stall_once(exploration, scenario)
    elif kinds:
        inject_everywhere(exploration, scenario)
    elif scenario.is_scheduled:
        search_schedules(exploration, scenario)
    else:
        exploration.attempt(scenario)


def _is_raced(scenario: Scenario) -> bool:
    return any(
        len(action.together) > 1 and action.together[0].fault and action.schedule is not None
        for action in scenario.actions
    )
