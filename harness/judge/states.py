"""The state machine of one op in a ledger. The rest of the judge derives what it knows of ops from this."""

from typing import NamedTuple


class Transition(NamedTuple):
    source: str
    target: str
    outcomes: tuple[str, ...]  # the answers that say that it took place


# By call, each after the one that leads to its source. An op starts as "absent".
TRANSITIONS = {
    "reserve": Transition("absent", "reserved", ("reserved",)),
    "claim": Transition("reserved", "unknown", ("claimed",)),
    "reconcile": Transition("unknown", "settled", ("bound_breached", "settled")),
    "cancel": Transition("reserved", "cancelled", ("cancelled",)),
}
STATES = tuple(transition.target for transition in TRANSITIONS.values())

# Each call's answers, and the states in which it can have found the op. A cancel answers alike when it
# is repeated, so its "cancelled" shows only the state that it leaves.
OUTCOMES: dict[str, dict[str, tuple[str, ...]]] = {
    "reserve": {
        **dict.fromkeys(("existing", "conflict"), STATES),
        **dict.fromkeys(("frozen", "budget_exceeded", "reserved"), ("absent",)),
    },
    "claim": {"not_claimed": ("absent", *STATES), "claimed": ("reserved",)},
    "reconcile": {
        "missing": ("absent",),
        **dict.fromkeys(("replayed", "conflict"), ("settled",)),
        "not_dispatched": ("reserved", "cancelled"),
        **dict.fromkeys(("evidence_conflict", "bound_breached", "settled"), ("unknown",)),
    },
    "cancel": {"missing": ("absent",), "cancelled": ("cancelled",), "dispatched": ("unknown", "settled")},
}


def _path(state: str) -> tuple[str, ...]:
    return next(((*_path(t.source), name) for name, t in TRANSITIONS.items() if t.target == state), ())


PATH = {state: _path(state) for state in ("absent", *STATES)}  # the calls that lead to each state
DEPTH = {name: len(PATH[transition.target]) for name, transition in TRANSITIONS.items()}
STATE_AFTER = {outcome: t.target for t in TRANSITIONS.values() for outcome in t.outcomes}


def excludes(one: str, other: str) -> bool:
    """Whether no op can go through the transitions of both calls."""
    return not any(one in path and other in path for path in PATH.values())
