"""`crash`: is a kill at every storage step safe, for survivors and after reopening?"""

from functools import partial

from msgspec.structs import replace

from harness.checks.actions import EXPOSURE, OPEN, RESTART, by, reserve, story
from harness.checks.cases import Case, cases
from harness.checks.long_life import inject_in_rare_calls
from harness.checks.workload import Plan, Workload, explore_each
from harness.scenario.format import Action, Fault
from harness.settings import Settings
from harness.targets.spec import Traits


def plan(traits: Traits, settings: Settings) -> Plan:
    table = cases(traits)
    workloads = [
        Workload(f"{name}, {manner}", partial(explore_each, [story(traits, actions) for actions in stories]))
        for name, case in table.items()
        for manner, stories in _manners(traits, case).items()
    ]
    workloads.append(Workload("rare calls of a long life", partial(inject_in_rare_calls, "kill")))
    covered = (
        f"a kill at every storage step of {len(table)} calls: alone, beside a live worker, and in recovery"
    )
    return Plan(workloads, covered, needs_steps=True)


def _manners(traits: Traits, case: Case) -> dict[str, list[list[Action]]]:
    *before, faulted = case.faulted("kill")
    recovery = case.recovery(traits)
    beside = Action(together=[faulted, *by("D", reserve("beside", 1))], schedule=[])
    survivor = by("D", reserve("after", 1), EXPOSURE)
    # Whatever a target does to recover, it does when it opens or in its first call.
    first_call = [*case.retry(traits), reserve("again", 1)][0]
    second_kills = by("D", *(replace(call, fault=Fault("kill")) for call in (OPEN, first_call)))
    return {
        "alone": [[*before, faulted, *recovery], [*before, case.call, RESTART, *recovery]],
        "beside a live worker": [[*before, beside, *survivor, *case.recovery(traits, extra=2)]],
        "and again in recovery": [
            [*before, faulted, kill, *case.recovery(traits, extra=1)] for kill in second_kills
        ],
    }
