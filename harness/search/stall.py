"""One worker stands still in real time, for the timeouts and leases that the virtual clock cannot reach."""

from msgspec.structs import replace

from harness.gate.access import Access
from harness.running.record import Run
from harness.scenario.format import Fault, Scenario
from harness.scenario.schedule import KEEP_TRYING
from harness.search.trial import Trial


def stall_once(trial: Trial, scenario: Scenario) -> None:
    """Stall the first worker between its check and its record, unless the virtual clock is enough."""
    staller, rival = scenario.actions[scenario.raced].together[:2]
    calm = replace(staller, fault=None)
    scenario = scenario.with_call(staller, calm).with_schedule([])
    at = _between_check_and_record(trial.attempt(scenario).accesses(calm))
    run = trial.attempt(scenario.with_schedule([calm.worker] * (at + 1) + [rival.worker]))
    choices = [decision.chosen for decision in run.decisions]
    for index, decision in enumerate(run.decisions):
        if rival.worker + KEEP_TRYING in decision.options:
            run = trial.attempt(scenario.with_schedule([*choices[:index], rival.worker + KEEP_TRYING]))
            break
    if _outlasted(run, rival.worker):
        trial.attempt(scenario.with_call(calm, replace(calm, fault=Fault("stall", at))), faults=1)


def _between_check_and_record(accesses: list[Access]) -> int:
    changes = [at for at, access in enumerate(accesses) if access.changes_storage]
    last_read = max((at for at, access in enumerate(accesses) if access.action == "read"), default=None)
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
        if event.what == "wait" and event.access and event.access.blocking:
            return run.blind_spots.has_timers
    return False
