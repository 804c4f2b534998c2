"""`faults`: does the target fail closed when its store fails?"""

from functools import partial

from harness.checks.actions import EXPOSURE, RESTART, by, claim, dispatched, reserve, story
from harness.checks.cases import cases
from harness.checks.workload import Plan, Workload, explore_each
from harness.scenario.format import Action
from harness.settings import Settings
from harness.stores import STORES
from harness.targets.spec import Traits


def plan(traits: Traits, settings: Settings) -> Plan:
    table = cases(traits)
    store = STORES[traits.store]
    kinds = store.faults
    # The handle that met the fault goes on, and may keep raising. Then a new one has to work.
    same_handle = [reserve("after", 1), EXPOSURE, RESTART]
    stories = {
        f"{name}, {kind.replace('_', ' ')}": [
            *case.faulted(kind),
            *same_handle,
            *case.recovery(traits, extra=1),
        ]
        for name, case in table.items()
        for kind in kinds
    }
    covered = f"{', '.join(kinds).replace('_', ' ')} at every step of {len(table)} calls"
    if store.is_server and "create" in traits.calls:
        spend_again = [reserve("b", 60), *dispatched("a", 60), EXPOSURE]
        stories["lost data"] = [
            *dispatched("a", 60),
            Action(call="wipe"),
            *spend_again,
            *by("B", claim("a", 60), reserve("c", 60)),
        ]
        covered += ", and a server that lost its data"
    workloads = [
        Workload(name, partial(explore_each, [story(traits, actions)])) for name, actions in stories.items()
    ]
    return Plan(workloads, covered, needs_steps=True)
