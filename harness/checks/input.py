"""`input`: are bad amounts turned away, with nothing changed?"""

from harness.checks.actions import by, claim, reconcile, reserve, story
from harness.checks.model import generated
from harness.checks.workload import Plan, exploring
from harness.history import CallName
from harness.scenario.format import EXPOSURE, MAX_AMOUNT, SNAPSHOT, Action, Scenario
from harness.settings import Settings
from harness.targets.spec import Traits

SEQUENCES = 30
BadAmount = int | float | str | bool
_FOR_ANY: dict[str, list[BadAmount]] = {
    "negative": [-5, -1, -MAX_AMOUNT],
    "NaN": [float("nan")],
    "infinite": [float("inf"), float("-inf")],
}
_FOR_LEDGERS: dict[str, list[BadAmount]] = {
    "out of range": [MAX_AMOUNT + 1, 2**63 - 1],
    "not an int": [True, False, 5.0, 0.5, "5"],
}


def plan(traits: Traits, settings: Settings) -> Plan:
    table = _FOR_ANY | _FOR_LEDGERS if traits.kind == "ledger" else _FOR_ANY
    calls: list[CallName] = ["reserve", "reconcile"] if traits.kind == "ledger" else ["reserve"]
    stories = {
        name: [_story(traits, call, bad) for bad in amounts for call in calls]
        for name, amounts in table.items()
    }
    if traits.kind == "ledger":
        stories["out of range"].append(_story(traits, "reserve", 0))
    covered = f"amounts that are {', '.join(table)}, alone and in {SEQUENCES} generated sequences"
    return Plan([*exploring(stories), generated(SEQUENCES, settings.seed, bad_amounts=True)], covered)


def _story(traits: Traits, call: CallName, amount: BadAmount) -> Scenario:
    bad = Action(call=call, op="a" if call == "reconcile" else "b", bad_amount=amount)
    unchanged = [EXPOSURE, SNAPSHOT, *by("B", reserve("c", 41), reserve("d", 40), reconcile("a", 20))]
    return story(traits, [reserve("a", 60), claim("a", 60), bad, *unchanged])
