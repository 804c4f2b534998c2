"""`power`: does everything acknowledged survive the loss of unsynced data, or of the server?"""

from functools import partial

from harness.checks.actions import by, long_op, reserve, story
from harness.checks.cases import Case, cases
from harness.checks.long_life import inject_in_rare_calls
from harness.checks.workload import Plan, Workload, exploring
from harness.settings import Settings
from harness.stores import STORES
from harness.targets.spec import Traits

_NOT_ON_SERVERS = ("open", "exposure", "refused reserve")
_LONG_RUN_CALLS = 8


def plan(traits: Traits, settings: Settings) -> Plan:
    store = STORES[traits.store]
    # A first open is set-up, which counts as durable. A server's restart is too slow to spend on readings.
    table = {
        name: [case]
        for name, case in cases(traits).items()
        if name != "first open" and (not store.is_server or name not in _NOT_ON_SERVERS)
    }
    if not store.is_server:
        table["reserve by a second worker"] = [Case(by("B", reserve("old", 10)), reserve("a", 30), 10, 40)]
        table["a run of reserves"] = _long_run()
    stories = {
        name: [story(traits, [*case.faulted("power_cut"), *case.recovery(traits)]) for case in group]
        for name, group in table.items()
    }
    workloads = exploring(stories)
    workloads.append(Workload("rare calls of a long life", partial(inject_in_rare_calls, "power_cut")))
    covered = f"a cut at every step and answer of {len(workloads)} workloads, with {store.power_cut_means}"
    return Plan(workloads, covered, needs_steps=True)


def _long_run() -> list[Case]:
    """Enough data for records to straddle sectors, where a write can tear."""
    calls = [reserve(long_op(number), 5) for number in range(_LONG_RUN_CALLS)]
    return [Case(calls[:done], calls[done], 5 * done, 5 * done + 5) for done in range(2, _LONG_RUN_CALLS)]
