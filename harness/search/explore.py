"""Gives a scenario the search that its shape calls for."""

from harness.scenario.format import Scenario
from harness.search.schedules import DEFAULT_PREEMPTIONS, search_schedules
from harness.search.strikes import strike_everywhere
from harness.search.trial import Trial


def explore(trial: Trial, scenario: Scenario, preemptions: int = DEFAULT_PREEMPTIONS) -> None:
    if any(call.fault for call in scenario.calls()):
        strike_everywhere(trial, scenario)
    elif scenario.needs_gate:
        search_schedules(trial, scenario, preemptions)
    else:
        trial.attempt(scenario)
