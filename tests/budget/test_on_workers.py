"""The optional limits and the operator's calls, through every interleaving and every kill."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from harness.checks.steps import by, cancel, claim, dispatched, reconcile, reserve
from harness.scenario.format import Fault, Scenario, Step
from tests.search.outcomes import outcomes

pytestmark = pytest.mark.parametrize("store", ["sqlite", "postgresql", "redis"])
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


def endings(store, before, steps):
    target = f"{Path(__file__).with_name('operated.py')}:{store}"
    found, _ = outcomes(target, Scenario(steps=[*before, *steps, *by("C", STATUS)]))
    # A lock timeout, which the search provokes on purpose, is no outcome.
    return sorted(ending[len(before) :] for ending in found if "raised" not in ending[len(before) : -2])


@pytest.mark.parametrize("race", RACES)
def test_every_interleaving_ends_as_one_order_would(store, race):
    before, first, second, expected = RACES[race]
    assert endings(store, before, [Step(together=[first, *by("B", second)], schedule=[])]) == sorted(expected)


@pytest.mark.parametrize("kill", KILLS)
def test_a_kill_at_any_step_leaves_all_or_nothing(store, kill):
    before, victim, later, expected = KILLS[kill]
    steps = [replace(victim, fault=Fault("kill")), *by("B", later)]
    assert endings(store, before, steps) == sorted(["killed", *ending] for ending in expected)
