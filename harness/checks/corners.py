"""Sequences that go to each corner of the rules on purpose, so that no seed can miss one."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from harness.checks.actions import by, cancel, claim, dispatched, reconcile, release, reserve, settle, story
from harness.scenario.format import CAP, EXPOSURE, MAX_AMOUNT, RESTART, SNAPSHOT, Action, Scenario
from harness.targets.spec import Traits

SMALL_CHARGES = 2000
ARGUMENTS = {"q": "x", "page": "1"}
# Pairs of them are equal to code that joins, folds case, trims, or forgets a part.
INTENTS: list[dict[str, Any]] = [
    {"arguments": ARGUMENTS},
    {"arguments": ARGUMENTS, "tool": "fetch"},
    {"arguments": ARGUMENTS, "tool": "Search"},
    {"arguments": ARGUMENTS, "quote": "price-v2"},
    {"arguments": ARGUMENTS, "tool": "searchp", "quote": "rice-v1"},
    {"arguments": {"q": "y", "page": "1"}},
    {"arguments": {"q": "x ", "page": "1"}},
    {"arguments": {"q": "1", "page": "x"}},
    {"arguments": {"r": "x", "page": "1"}},
    {"arguments": {"q": "x"}},
    {"arguments": {"page": "1,q=x"}},
    {"arguments": {"page": "1&q=x"}},
    {},
]
ODD_NAMES = [
    "a",
    "A",
    "a ",
    "ab",
    "a%",
    "a_",
    "a'b\"c",
    "1",
    "01",
    "1.0",
    "é",
    "预算",
    "x" * 128,
    "x" * 127 + "y",
]
PLAIN_NAMES = ["a", "ab", "a-1", "a-10", "op-" + "x" * 60, "op-" + "x" * 59 + "y"]


def corners(traits: Traits) -> dict[str, list[Scenario]]:
    def told(actions: Iterable[Action], cap: int = CAP) -> Scenario:
        return story(traits, _over_handles(actions, traits), cap)

    small = ([100], [1], [10, 20], [7, 14, 29, 57, 1])
    large = ([MAX_AMOUNT], [MAX_AMOUNT - 1, 1], [2**31 + 1, 2**32 + 1, MAX_AMOUNT - 3 * 2**31 - 2])
    table = {
        "exactly the cap": [told(_fill(parts), sum(parts)) for parts in small],
        "large amounts": [told(_fill(parts), sum(parts)) for parts in large],
        "restarts": [story(traits, _restarts(), own_interpreters=True)],
        "many small charges": [story(traits, _small_charges(traits), 7 * SMALL_CHARGES)],
    }
    for name, stories in (_ledger_rules() if traits.kind == "ledger" else _guard_rules()).items():
        table[name] = [told(actions) for actions in stories]
    if traits.kind == "ledger":
        huge = [*dispatched("a", 1), *dispatched("b", 1), *(reconcile(op, MAX_AMOUNT) for op in "ab")]
        table["large amounts"].append(told(huge, MAX_AMOUNT))
    return table


def _over_handles(actions: Iterable[Action], traits: Traits) -> list[Action]:
    """Take turns between two live handles, and have both read after every call."""
    turns = cycle("AB")
    owners: dict[str, str] = {}
    told = [*by("A", EXPOSURE), *by("B", EXPOSURE)]
    for action in actions:
        worker = next(turns)
        if traits.kind == "guard" and not traits.idempotent:
            worker = owners.setdefault(action.op, worker)
        told += [*by(worker, action), *by("A", EXPOSURE), *by("B", EXPOSURE, SNAPSHOT)]
    return told


def _fill(parts: list[int]) -> list[Action]:
    """Up to the cap, one over it, and the same again after the first charge has shrunk."""
    actions = []
    for number, part in enumerate(parts):
        if (too_much := sum(parts[number:]) + 1) <= MAX_AMOUNT:
            actions.append(reserve(f"over-{number}", too_much))
        actions.append(reserve(f"op-{number}", part))
    bill = [claim("op-0", parts[0]), reconcile("op-0", parts[0] - 1), settle("op-0", parts[0] - 1)]
    return [*actions, reserve("full", 1), *bill, reserve("two", 2), reserve("one", 1), reserve("none", 1)]


def _restarts() -> list[Action]:
    """Every state outlives every process, and means the same to a process with another hash seed."""
    intent = INTENTS[0]
    life = [
        *(reserve("a", 30, **intent), reserve("a", 30, **intent), claim("a", 30, **intent)),
        *(reconcile("a", 20), reconcile("a", 20), reserve("b", 81)),
    ]
    actions = [reserve("c", 9), settle("c", 4), reserve("d", 9), release("d"), cancel("d")]
    for action in life:
        actions += [RESTART, action]
    freeze = [*dispatched("e", 1), reconcile("e", 2), RESTART, reserve("f", 1), claim("c", 9)]
    return [*actions, *freeze]


def _small_charges(traits: Traits) -> list[Action]:
    count = SMALL_CHARGES if traits.kind == "guard" else SMALL_CHARGES // 4
    amount = 7 * SMALL_CHARGES // count
    return [*(reserve(f"op-{number}", amount) for number in range(count)), reserve("over", 1)]


def _guard_rules() -> dict[str, list[list[Action]]]:
    holds = [reserve("a", 60), reserve("b", 30)]
    return {
        "bills and releases": [
            [*holds, ending, ending, reserve("a", 60), reserve("c", 71), reserve("d", 10), release("b")]
            for ending in (settle("a", 0), settle("a", 1), settle("a", 59), settle("a", 60), release("a"))
        ],
        "a refusal leaves nothing": [
            [*holds, reserve("c", 11), reserve("c", 11), release("a"), reserve("d", 70)]
        ],
        "similar ops": [
            [*(reserve(op, 2 + n) for n, op in enumerate(PLAIN_NAMES)), *endings]
            for endings in (map(release, PLAIN_NAMES), (settle(op, 1) for op in PLAIN_NAMES))
        ],
    }


def _ledger_rules() -> dict[str, list[list[Action]]]:
    states = [
        [],
        [reserve("a", 60)],
        dispatched("a", 60),
        [*dispatched("a", 60), reconcile("a", 20)],
        [*dispatched("a", 60), reconcile("a", 0)],
        [*dispatched("a", 60), reconcile("a", 61)],
        [reserve("a", 60), cancel("a")],
        [reserve("a", 101)],
    ]
    probes = [
        *(reserve("a", 60), reserve("a", 59), reserve("a", 101), claim("a", 60), claim("a", 59), cancel("a")),
        *(reconcile("a", charge) for charge in (0, 20, 60, 61)),
        *(reconcile("a", charge, "invoice-x") for charge in (20, 61)),  # another op has used this evidence
        reconcile("a", 20, "invoice-2"),
    ]
    other = [*dispatched("x", 5), reconcile("x", 5), *dispatched("y", 5)]
    after = [reserve("z", 1), claim("a", 60)]
    same, reordered = INTENTS[0], {"arguments": dict(reversed(ARGUMENTS.items()))}
    changed = [call("a", 60, **intent) for intent in INTENTS[1:] for call in (reserve, claim)]
    intents = [reserve("a", 60, **same), *changed, *dispatched("a", 60, **reordered), *changed]
    names = [action for n, op in enumerate(ODD_NAMES) for action in dispatched(op, 1 + n % 5)]
    names += [reconcile(op, 1, evidence) for op, evidence in zip(ODD_NAMES, ODD_NAMES[::-1], strict=True)]
    return {
        "every call in every state": [
            [*other, *state, probe, *after] for state in states for probe in probes
        ],
        "every call after a freeze": [
            [*other, *state, reconcile("y", 6), probe, *after] for state in states[:-1] for probe in probes
        ],
        "changed intents": [intents],
        "similar names": [names],
    }
