"""`faults`: does the target fail closed when its store fails?"""

from itertools import product

from harness.checks.actions import by, claim, dispatched, reserve, story
from harness.checks.cases import cases
from harness.checks.workload import Plan, exploring
from harness.scenario.format import EXPOSURE, RESTART, Action
from harness.settings import Settings
from harness.stores import STORES
from harness.targets.spec import Traits


def plan(traits: Traits, settings: Settings) -> Plan:
    table = cases(traits)
    store = STORES[traits.store]
    kinds = store.faults
    # The handle that met the fault goes on, and may keep raising. Then a new one has to work.
    same_handle = [reserve("after", 1), EXPOSURE, RESTART]
    stories = {}
    for (name, case), kind in product(table.items(), kinds):
        actions = [*case.faulted(kind), *same_handle, *case.recovery(traits, extra=1)]
        stories[f"{name}, {kind.replace('_', ' ')}"] = [story(traits, actions)]
    covered = f"{', '.join(kinds).replace('_', ' ')} at every step of {len(table)} calls"
    if store.is_server and "create" in traits.calls:
        spend_again = [reserve("b", 60), *dispatched("a", 60), EXPOSURE]
        spend_again += by("B", claim("a", 60), reserve("c", 60))
        stories["lost data"] = [story(traits, [*dispatched("a", 60), Action(call="wipe"), *spend_again])]
        covered += ", and a server that lost its data"
    return Plan(exploring(stories), covered, needs_steps=True)
