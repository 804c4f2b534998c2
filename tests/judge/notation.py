"""Writes a history as a line of text, such as "reserve a 60 -> True; exposure -> 60".

Calls run one after another, unless `@start-end` says otherwise. After the arrow comes an answer or a status.
"""

import ast
import re

from harness.history import Call, History
from harness.judge import judge

STATUSES = ("raised", "killed", "died", "hung")


def _call(text, number):
    request, _, result = text.partition("->")
    name, *words = request.split()
    call = Call("w", name, 10 * number, 10 * number + 5)
    for word in words:
        if span := re.fullmatch(r"@(\d+)-(\d+)", word):
            call.start, call.end = int(span[1]), int(span[2])
        elif word in ("faulted", "recovering", "reopened"):
            setattr(call, word, True)
        elif "=" in word:
            setattr(call, *word.split("="))
        elif word.isdigit():
            call.amount = int(word)
        else:
            call.op = word
    if name == "reconcile":
        call.evidence = call.evidence or f"bill-{call.op}"
    result = result.strip()
    if result in STATUSES:
        call.status, call.error = result, "OSError: no" if result == "raised" else ""
    elif result:
        call.answer = result if re.fullmatch("[a-z_]+", result) else ast.literal_eval(result)
    return call


def history_of(kind, script, snapshot=None):
    calls = [_call(text, number) for number, text in enumerate(script.split(";"))]
    if snapshot:
        calls.append(Call("reader", "snapshot", 1000, 1001, answer=snapshot))
    calls.sort(key=lambda call: call.start)
    return History("ledger" if kind == "ledger" else "guard", 100, calls, idempotent=kind == "idempotent")


def assert_twins(kind, script, expected):
    """`[good|bad]` marks where the twins differ."""
    good, bad = (re.sub(r"\[(.*?)\|(.*?)\]", side, script) for side in (r"\1", r"\2"))
    assert judge(history_of(kind, good)) is None
    violation = judge(history_of(kind, bad))
    assert violation is not None
    assert (f"{violation.kind}: {violation.message}" if ":" in expected else violation.kind) == expected
    assert violation.call is not None
