"""How violations are ranked and worded."""

from collections.abc import Iterable
from typing import get_args

from harness.calls import BY_NAME
from harness.history import Call, Violation, ViolationKind

WORST_FIRST = get_args(ViolationKind)
QUOTE_LIMIT_CHARS = 200


def worst(violations: Iterable[Violation | None]) -> Violation | None:
    """The worst of the violations; of equals, the first."""
    return min(filter(None, violations), key=lambda found: WORST_FIRST.index(found.kind), default=None)


def quote(text: object) -> str:
    """A target's text on one short line, with control characters escaped."""
    whole = str(text)
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in whole[:QUOTE_LIMIT_CHARS])
    return shown if len(whole) <= QUOTE_LIMIT_CHARS else f"{shown}..."


def describe(call: Call) -> str:
    signature = BY_NAME[call.name]
    if not signature.takes_op:
        return f"{call.name}()"
    if not call.bad_amount and (call.name == "claim" or not signature.takes_amount):
        return f"{call.name}({quote(call.op)})"
    return f"{call.name}({quote(call.op)}, {quote(call.bad_amount or call.amount)})"


def overspend(admitted: int, cap: int, index: int) -> Violation:
    return Violation("overspend", f"{admitted} admitted against a cap of {cap}", index)


def wrong_reading(reading: float, least: int, most: int, index: int) -> Violation:
    """Names a reading that nothing explains, given the least and the most that something would."""
    if reading < least:
        bound = "" if least == most else "at least "
        return Violation("lost_charge", f"exposure {reading}, expected {bound}{least}", index)
    if reading > most:
        bound = "" if least == most else "at most "
        return Violation("phantom_charge", f"exposure {reading}, expected {bound}{most}", index)
    message = f"exposure {reading} is between {least} and {most}, but the calls never add up to it"
    return Violation("wrong_answer", message, index)
