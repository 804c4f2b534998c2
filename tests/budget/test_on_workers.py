"""The optional limits and the operator's calls, through every interleaving and every kill."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from harness.checks.actions import by, cancel, claim, dispatched, reconcile, reserve
from harness.scenario.format import Action, Fault, Scenario
from tests.budget.steps import python

operator = cancel  # see operated.py
STATUS = operator("status")
FROZEN = [*dispatched("x", 10), reconcile("x", 20)]
TWO_SENT = [*dispatched("x", 30), *dispatched("y", 30)]

# What comes first; A's call; B's call; and every way to end: A's and B's answers, the status, the exposure.
RACES = {
    "the last call of a minute": (
        [operator("rate 1")],
        reserve("a", 10),
        reserve("b", 10),
        [
            ["reserved", "rate_limited", "cap 100, open, 1 audited", 10],
            ["rate_limited", "reserved", "cap 100, open, 1 audited", 10],
        ],
    ),
    "an expired quote": (
        [reserve("a", 10, quote="expired")],
        reserve("a", 10, quote="expired"),
        claim("a", 10, quote="expired"),
        [["existing", "not_claimed", "cap 100, open, 0 audited", 10]],
    ),
    "a fresh quote": (
        [reserve("a", 10, quote="fresh")],
        claim("a", 10, quote="fresh"),
        claim("a", 10, quote="fresh"),
        [
            ["claimed", "not_claimed", "cap 100, open, 0 audited", 10],
            ["not_claimed", "claimed", "cap 100, open, 0 audited", 10],
        ],
    ),
    "a lower cap": (
        [],
        operator("cap 50"),
        reserve("b", 60),
        [
            ["True", "reserved", "cap 50, open, 1 audited", 60],
            ["True", "budget_exceeded", "cap 50, open, 1 audited", 0],
        ],
    ),
    "two thaws": (
        FROZEN,
        operator("unfreeze"),
        operator("unfreeze"),
        [
            ["True", "False", "cap 100, open, 2 audited", 20],
            ["False", "True", "cap 100, open, 2 audited", 20],
        ],
    ),
    "a thaw and a second breach": (
        [*dispatched("y", 10), *FROZEN],
        operator("unfreeze"),
        reconcile("y", 20),
        [
            ["True", "bound_breached", "cap 100, frozen, 3 audited", 40],
            ["True", "bound_breached", "cap 100, open, 3 audited", 40],
        ],
    ),
}
# What comes first; the call that is killed; a later call; and the two ways to end: all of it, or nothing.
KILLS = {
    "a rate-limited reserve": (
        [operator("rate 1")],
        reserve("a", 10),
        reserve("b", 20),
        [["rate_limited", "cap 100, open, 1 audited", 10], ["reserved", "cap 100, open, 1 audited", 20]],
    ),
    "a reserve with an expired quote": (
        [],
        reserve("a", 10, quote="expired"),
        claim("a", 10, quote="expired"),
        [["not_claimed", "cap 100, open, 0 audited", 10], ["not_claimed", "cap 100, open, 0 audited", 0]],
    ),
    "a lower cap": (
        [],
        operator("cap 50"),
        reserve("b", 60),
        [["budget_exceeded", "cap 50, open, 1 audited", 0], ["reserved", "cap 100, open, 0 audited", 60]],
    ),
    "a thaw": (
        FROZEN,
        operator("unfreeze"),
        reserve("b", 10),
        [["reserved", "cap 100, open, 2 audited", 30], ["frozen", "cap 100, frozen, 1 audited", 20]],
    ),
    "a file of bills": (
        TWO_SENT,
        operator("bills x y"),
        operator("bills x y"),
        [
            ["replayed replayed", "cap 100, open, 0 audited", 10],
            ["settled settled", "cap 100, open, 0 audited", 10],
        ],
    ),
}


# One job searches all the scenarios, so that a store's server starts once.
SEARCH = """
import json, sys, msgspec
from functools import partial
from pathlib import Path
from harness.running.jobs import Jobs
from harness.scenario.format import Scenario
from harness.targets.spec import parse_target
from tests.search.outcomes import search_outcomes

scenarios = msgspec.json.decode(sys.argv[2], type=dict[str, Scenario])
with Jobs(parse_target(sys.argv[1], Path()), 1, 10) as jobs:
    found = {name: jobs.call(partial(search_outcomes, each, True)) for name, each in scenarios.items()}
print(json.dumps({name: endings for name, (endings, _) in found.items()}))
"""


def cases():
    for name, (before, first, second, expected) in RACES.items():
        yield f"race: {name}", before, [Action(together=[first, *by("B", second)], schedule=[])], expected
    for name, (before, victim, later, expected) in KILLS.items():
        steps = [replace(victim, fault=Fault("kill")), *by("B", later)]
        yield f"kill: {name}", before, steps, [["killed", *ending] for ending in expected]


@pytest.mark.parametrize("store", ["sqlite", "postgresql", "redis"])
def test_every_interleaving_ends_as_one_order_would_and_every_kill_leaves_all_or_nothing(store):
    target = f"{Path(__file__).with_name('operated.py')}:{store}"
    scenarios = {
        name: Scenario(actions=[*before, *steps, *by("C", STATUS)]) for name, before, steps, _ in cases()
    }
    found = json.loads(python(SEARCH, target, msgspec.json.encode(scenarios).decode(), timeout_s=220))
    for name, before, _, expected in cases():
        endings = [ending[len(before) :] for ending in found[name]]
        # A lock timeout, which the search provokes on purpose, is no outcome.
        assert sorted(ending for ending in endings if "raised" not in ending[:-2]) == sorted(expected), name
