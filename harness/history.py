"""What happened in one run, as plain data. Running and judging meet only here."""

from typing import Literal

from msgspec import Struct

Kind = Literal["ledger", "guard"]
CallName = Literal[
    "open", "reserve", "claim", "reconcile", "cancel", "settle", "release", "exposure", "snapshot"
]
Status = Literal["returned", "raised", "killed", "died", "hung"]
ViolationKind = Literal[  # the worst first
    "overspend",
    "double_dispatch",
    "lost_charge",
    "bad_input",
    "phantom_charge",
    "unrecoverable",
    "stuck",
    "wrong_answer",
]


class Row(Struct, frozen=True, gc=False):
    """One call in a ledger's snapshot."""

    op: str
    state: str
    maximum: int
    charged: int | None = None
    evidence: str | None = None


class Snapshot(Struct, frozen=True, gc=False):
    cap: int
    exposure: int
    remaining: int
    frozen: bool
    calls: list[Row]


# A ledger's outcome (a claim's is "claimed" or "not_claimed"), a guard's yes or no, a reading, or None from
# open, settle and release. A value of the wrong shape, NaN included, is the text of its repr.
Answer = str | bool | int | float | Snapshot | None


class Call(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One call on one handle. It came before another if its `end` is less than the other's `start`."""

    worker: str
    name: CallName
    start: int
    end: int  # when it returned, raised or was seen to be gone
    # "killed": the harness killed it. "died": its process ended by itself. "hung": it could not finish.
    status: Status = "returned"
    op: str = ""
    amount: int = 0  # the maximum, the amount or the charge
    intent: str = ""  # equal for calls whose tool, arguments and quote are equal
    evidence: str = ""
    bad_amount: str = ""  # the repr of a bad amount that was passed in place of `amount`
    answer: Answer = None
    error: str = ""  # "Type: message" if it raised, or how its process ended
    faulted: bool = False  # this call or an earlier one on its handle met a fault, or the store was wiped
    reopened: bool = False  # its handle was opened after a kill, a fault or a power cut
    recovering: bool = False  # it began within the target's `recovery_s` of a worker's death


class History(Struct, forbid_unknown_fields=True):
    kind: Kind
    cap: int
    calls: list[Call]  # ordered by start
    idempotent: bool = False
    format: int = 1


class Violation(Struct, frozen=True):
    kind: ViolationKind
    message: str  # one sentence with the figures, such as "120 admitted against a cap of 100"
    call: int | None = None  # the index of the call that nothing explains
