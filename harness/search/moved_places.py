"""Format 1 of scenarios counts some steps and choices in another way. Its places are then searched for."""

from collections.abc import Callable
from contextlib import suppress

from harness.history import Violation
from harness.running.record import Options, Run
from harness.running.runner import USUAL, Runner
from harness.scenario.format import Scenario
from harness.search.exploration import DEFAULT_PREEMPTIONS, Enough, Exploration, Limits
from harness.search.explore import explore


def places_may_have_moved(run: Run) -> bool:
    """Whether the run holds something that format 1 does not count as format 2 does."""
    if run.scenario.format > 1 or not run.scenario.is_scheduled:
        return False
    return any(event.what in ("wait", "power cut") for event in run.events) or any(
        step.pipelined or step.kind in ("sleep", "chmod") or step.name.startswith(("../", "/"))
        for step in run.steps()
    )


def find_places(runner: Runner, scenario: Scenario, is_wanted: Callable[[Run], bool]) -> Run | None:
    """The first run, over all places for its faults and switches, that is wanted or shows a violation."""
    found: list[Run] = []

    class Finder(Exploration):
        def observe(self, scenario: Scenario, options: Options = USUAL) -> tuple[Run, Violation | None]:
            run, violation = super().observe(scenario, options)
            if violation or is_wanted(run):
                found.append(run)
                raise Enough
            return run, None

    with suppress(Enough):
        explore(
            Finder(runner, Limits(preemptions=max(scenario.most_preemptions, DEFAULT_PREEMPTIONS))), scenario
        )
    return found[0] if found else None
