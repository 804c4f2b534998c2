"""Checks on what callers pass in. Each gives the value as it is stored, or raises ValueError."""

import json
import reprlib
from collections.abc import Mapping
from typing import NamedTuple

from budget.records import US_PER_S, Bill

MAX_AMOUNT = 10**12
MAX_LABEL_CHARS = 128
MAX_REASON_CHARS = 2000
MAX_ARGUMENTS_BYTES = 64 * 1024
MAX_TIME_S = 10**11  # the year 5138; today's time in milliseconds is larger
MAX_TIMEOUT_S = 24 * 3600

_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


class Intent(NamedTuple):
    """What a caller means to buy."""

    tool: str
    arguments: dict[str, str]
    maximum: int
    quote: str
    currency: str

    def canonical(self) -> str:
        return _canonical_json(self._asdict())


def amount(field: str, value: object, least: int = 1) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and least <= value <= MAX_AMOUNT:
        return int(value)
    raise ValueError(f"{field} must be an int from {least} to 10**12, not {reprlib.repr(value)}")


def label(field: str, value: object, max_chars: int = MAX_LABEL_CHARS) -> str:
    if not isinstance(value, str) or not 1 <= len(value) <= max_chars or "\0" in value:
        raise ValueError(
            f"{field} must be a str of 1 to {max_chars} characters without NUL, not {reprlib.repr(value)}"
        )
    if type(value) is str and value.isascii():
        return value
    return value.encode().decode()  # turns away lone surrogates, and makes a subclass plain


def reason(value: object) -> str:
    if isinstance(value, str) and not value.strip():
        raise ValueError("reason must not be blank: it goes into the audit trail")
    return label("reason", value, MAX_REASON_CHARS)


def calls_per_minute(value: object) -> int | None:
    return None if value is None else amount("calls_per_minute", value)


def arguments(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError(f"arguments must map strings to strings, not be a {type(value).__name__}")
    copy = {}
    size_bytes = 0
    for key, text in value.items():
        if not isinstance(key, str) or not isinstance(text, str):
            raise ValueError(
                f"arguments must map strings to strings, not {reprlib.repr(key)} to {reprlib.repr(text)}"
            )
        size_bytes += len(key.encode()) + len(text.encode())
        if size_bytes > MAX_ARGUMENTS_BYTES:
            raise ValueError("arguments must not exceed 64 KiB; pass a digest of a long text instead")
        copy[key] = text
    return copy


def intent(tool: object, given_arguments: object, maximum: object, quote: object, currency: str) -> Intent:
    return Intent(
        label("tool", tool),
        arguments(given_arguments),
        amount("maximum", maximum),
        label("quote", quote),
        currency,
    )


def bill(op: object, charged: object, evidence: object) -> Bill:
    return Bill(label("op", op), amount("charged", charged, least=0), label("evidence", evidence))


def seconds(field: str, value: object, most: int) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= most:
        return value
    raise ValueError(
        f"{field} must be a number of seconds above 0 and up to {most}, not {reprlib.repr(value)}"
    )


def expiry_us(value: object) -> int | None:
    return None if value is None else int(seconds("quote_expires_at", value, MAX_TIME_S) * US_PER_S)
