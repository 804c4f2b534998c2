"""Saves a history as JSON, and loads one for judging again."""

import codecs
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from harness.calls import BY_NAME, CALLS
from harness.documents import Versioned, load_file, require_format, write_file
from harness.errors import UsageError
from harness.history import Call, History
from harness.judge.findings import quote

FORMAT = 1
SIZE_LIMIT_BYTES = 256 * 2**20
AMOUNT_LIMIT = 10**12
TICK_LIMIT = 2**63
_MEND = "Mend the file, or record the history again."


def save_history(history: History, path: Path | str) -> None:
    """Writes one call a line, so that the file can be read, searched and compared."""
    head = msgspec.json.encode(
        {"format": history.format, "kind": history.kind, "cap": history.cap, "idempotent": history.idempotent}
    )
    calls = b",\n".join(_encode_call(call) for call in history.calls)
    write_file(Path(path), head[:-1] + b',"calls":[\n' + calls + b"\n]}\n")


def _encode_call(call: Call) -> bytes:
    if isinstance(call.answer, float) and not math.isfinite(call.answer):
        # JSON has no word for these. Any amount beyond all others is judged as infinity is.
        answer = "nan" if math.isnan(call.answer) else math.copysign(sys.float_info.max, call.answer)
        call = msgspec.structs.replace(call, answer=answer)
    return msgspec.json.encode(call)


def load_history(path: Path | str) -> History:
    def parse(data: bytes) -> History:
        data = data.removeprefix(codecs.BOM_UTF8)
        require_format(msgspec.json.decode(data, type=Versioned).format, FORMAT, path)
        return msgspec.json.decode(data, type=History)

    history = load_file(path, parse, "a history in UTF-8 JSON", _MEND, SIZE_LIMIT_BYTES)
    for problem in _problems(history):
        raise UsageError(f"{path}: {problem}. {_MEND}")
    return history


def _problems(history: History) -> Iterator[str]:
    if not 1 <= history.cap <= AMOUNT_LIMIT:
        yield f"the cap {history.cap} is not within 1..10^12"
    if not history.calls:
        yield "it holds no calls"
    previous_start = -TICK_LIMIT
    for index, call in enumerate(history.calls):
        if call.name not in CALLS[history.kind]:
            yield f"call {index} is {call.name}, which a {history.kind} does not have"
        if not -TICK_LIMIT <= call.start <= call.end <= TICK_LIMIT:
            yield f"call {index} ends before it starts, or its ticks exceed 64 bits"
        if call.start < previous_start:
            yield f"call {index} starts before call {index - 1}, but calls are ordered by start"
        previous_start = call.start
        if BY_NAME[call.name].takes_op and not call.op:
            yield f"call {index} names no op"
        least = BY_NAME[call.name].least_amount
        if least is not None and not call.bad_amount and not least <= call.amount <= AMOUNT_LIMIT:
            yield f"call {index} has the amount {call.amount}, which is not within {least}..10^12"
    if history.kind == "guard":
        yield from _misuses_of_guard(history)


def _misuses_of_guard(history: History) -> Iterator[str]:
    """Calls that a guard need not cope with, so that no verdict on them would mean anything."""
    reserves: dict[str, Call] = {}
    endings: dict[str, Call] = {}
    admitted = set()
    for index, call in enumerate(history.calls):
        if call.bad_amount or not BY_NAME[call.name].takes_op:
            continue
        what = f"call {index}, a {call.name} of {quote(call.op)},"
        first = (reserves if call.name == "reserve" else endings).setdefault(call.op, call)
        if first is not call and not history.idempotent:
            yield f"{what} is a repeat, but the guard is not idempotent"
        if (first.name, first.amount) != (call.name, call.amount):
            yield f"{what} differs from an earlier {first.name} of that op"
        if call.name == "reserve":
            if call.answer is True:
                admitted.add(call.op)
        elif call.op not in admitted:
            yield f"{what} follows no admission"
        elif call.name == "settle" and call.amount > reserves[call.op].amount:
            yield f"{what} charges more than was reserved"
