"""`crash`: is a kill at every storage step safe, for survivors and after reopening?"""

from functools import partial

from msgspec.structs import replace

from harness.checks.actions import by, reserve, story
from harness.checks.cases import Case, cases
from harness.checks.long_life import inject_in_rare_calls
from harness.checks.workload import Plan, Workload, exploring
from harness.scenario.format import EXPOSURE, OPEN, RESTART, Action, Fault
from harness.settings import Settings
from harness.targets.spec import Traits


def plan(traits: Traits, settings: Settings) -> Plan:
    table = cases(traits)
    stories = {
        f"{name}, {manner}": [story(traits, actions) for actions in group]
        for name, case in table.items()
        for manner, group in _manners(traits, case).items()
    }
    rare = Workload("rare calls of a long life", partial(inject_in_rare_calls, "kill"))
    manners = "alone, beside a live worker, and in recovery"
    covered = f"a kill at every storage step of {len(table)} calls: {manners}"
    return Plan([*exploring(stories), rare], covered, needs_steps=True)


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
