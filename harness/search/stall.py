"""One worker stands still in real time, for the timeouts and leases that the virtual clock cannot reach."""

from msgspec.structs import replace

from harness.running.record import Run
from harness.scenario.format import Fault, Scenario
from harness.scenario.schedule import KEEP_TRYING
from harness.search.exploration import Exploration
from harness.steps.step import Step


def stall_once(exploration: Exploration, scenario: Scenario) -> None:
    """Stall the first worker between its check and its record, unless the virtual clock is enough."""
    staller, rival = scenario.actions[scenario.raced].together[:2]
    unstalled = replace(staller, fault=None)
    scenario = scenario.with_call(staller, unstalled).with_schedule([])
    at = _between_check_and_record(exploration.attempt(scenario).steps(unstalled))
    run = exploration.attempt(scenario.with_schedule([unstalled.worker] * (at + 1) + [rival.worker]))
    choices = [decision.chosen for decision in run.decisions]
    for index, decision in enumerate(run.decisions):
        if rival.worker + KEEP_TRYING in decision.options:
            run = exploration.attempt(scenario.with_schedule([*choices[:index], rival.worker + KEEP_TRYING]))
            break
    if _outlasted(run, rival.worker):
        exploration.attempt(
            scenario.with_call(unstalled, replace(unstalled, fault=Fault("stall", at))), faults=1
        )


def _between_check_and_record(steps: list[Step]) -> int:
    changes = [at for at, step in enumerate(steps) if step.changes_store]
    last_read = max((at for at, step in enumerate(steps) if step.kind == "read"), default=None)
    if last_read is None:  # on a server, the last request commits or unlocks
        return changes[-2] if len(changes) > 1 else 0
    return next((at for at in changes if at > last_read), changes[-1] if changes else 0)


def _outlasted(run: Run, rival: str) -> bool:
    """Whether the rival was still waiting when the staller went on. A kernel's lock has no timeout."""
    turn = next(
        (n for n, event in enumerate(run.events) if event.worker == rival and event.what == "step"), None
    )
    for event in run.events[turn:] if turn else ():
        if event.worker != rival:
            return True
        if event.what == "end":
            return False
        if event.what == "wait" and event.step and event.step.blocking in ("flock", "fcntl"):
            return run.effects.has_timers
    return False
