"""Turns what a target returned into plain data. A value of the wrong shape becomes the text of its repr."""

import math
from collections.abc import Mapping
from numbers import Number
from typing import Any

from harness.errors import UsageError
from harness.history import Kind

MAX_TEXT_CHARS = 500
_OUTCOMES = (
    *("reserved", "existing", "conflict", "frozen", "budget_exceeded", "missing", "replayed", "settled"),
    *("not_dispatched", "evidence_conflict", "bound_breached", "cancelled", "dispatched"),
)


def plain_answer(kind: Kind, call: str, value: Any) -> object:
    if call == "exposure":
        return _number(value)
    if call == "snapshot":
        return _snapshot(value)
    if kind == "guard":
        return _yes_or_no(value) if call == "reserve" else None
    if call == "claim":
        return "not_claimed" if value is None else "claimed"
    return next((outcome for outcome in _OUTCOMES if value == outcome), None) or _text(repr(value))


def plain_error(error: BaseException) -> str:
    return _text(f"{type(error).__name__}: {error}")


def _yes_or_no(value: Any) -> bool:
    """A tuple, a record or a word is true whatever it says, and None may stand for either answer."""
    if value is None or not hasattr(type(value), "__bool__"):
        raise UsageError(f"the guard's reserve returned {repr(value)[:80]}. Make it return True or False.")
    return bool(value)


def _text(text: str) -> str:
    return text[:MAX_TEXT_CHARS].encode(errors="backslashreplace").decode()


def _number(value: Any) -> int | float | str:
    number: Any = value
    if isinstance(value, Number) and not isinstance(value, bool | complex) and math.isfinite(number):
        if number == int(number):
            return int(number)
        if not float(number).is_integer():  # a Decimal's fraction must not be rounded away
            return float(number)
    return _text(repr(value))


def _snapshot(value: Any) -> object:
    def scalar(item: Any) -> object:
        if isinstance(item, str):
            return _text(str.__str__(item))  # the value of a str enum, not its name
        return item if item is None or isinstance(item, bool) else _number(item)

    def table(row: Mapping[str, Any], *keys: str) -> dict[str, object]:
        return {key: scalar(row[key]) for key in keys}

    try:
        calls = [table(row, "op", "state", "maximum", "charged", "evidence") for row in value["calls"]]
        frozen = {0: False, 1: True}[value["frozen"]]
        return {**table(value, "cap", "exposure", "remaining"), "frozen": frozen, "calls": calls}
    except (TypeError, LookupError):
        return _text(repr(value))
