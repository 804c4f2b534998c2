"""What can be said of a call without the model: did it finish, and has its answer the right shape?"""

from harness.history import Call, History, Snapshot, Violation, ViolationKind
from harness.judge.findings import describe, quote, worst
from harness.judge.states import OUTCOMES, STATE_AFTER

READINGS = ("exposure", "snapshot")


def answered(call: Call, is_ledger: bool) -> bool:
    """Did it return an answer of the right shape? The model takes any other call as interrupted."""
    if call.status != "returned":
        return False
    name, answer = call.name, call.answer
    if name == "exposure":
        return type(answer) is int or (not is_ledger and type(answer) is float and answer == answer)
    if name == "snapshot":
        return isinstance(answer, Snapshot)
    if is_ledger:
        return name == "open" or (isinstance(answer, str) and answer in OUTCOMES.get(name, ()))
    return name != "reserve" or type(answer) is bool


def ran_alone(calls: list[Call]) -> list[bool]:
    """For each call, whether no other ran at any moment between its start and its end."""
    alone = [False] * len(calls)
    starts = [call.start for call in calls]
    busy_until = float("-inf")
    previous = 0
    for index in sorted(range(len(calls)), key=starts.__getitem__):
        call = calls[index]
        if call.start > busy_until:
            alone[index] = True
        else:
            alone[previous] = False
        if call.end > busy_until:
            busy_until = call.end
        previous = index
    return alone


def unfinished_call(history: History) -> Violation | None:
    """The worst hang, death or unexcused exception."""
    calls = history.calls
    suspects = [index for index, call in enumerate(calls) if call.status not in ("returned", "killed")]
    if not suspects:
        return None
    alone = ran_alone(calls)
    return worst(_judge_ending(calls[index], index, alone[index]) for index in suspects)


def _judge_ending(call: Call, index: int, alone: bool) -> Violation | None:
    kind: ViolationKind
    if call.status == "hung":
        return Violation("stuck", f"{describe(call)} never finished", index)
    if call.status == "died":
        kind = "unrecoverable" if call.name == "open" or call.name in READINGS else "wrong_answer"
        cause = f": {quote(call.error)}" if call.error else ""
        return Violation(kind, f"{describe(call)} ended its own process{cause}", index)
    if call.bad_amount or call.faulted or call.recovering or not alone:
        return None
    unreadable = call.name == "open" or (call.name in READINGS and call.reopened)
    kind = "unrecoverable" if unreadable else "wrong_answer"
    return Violation(kind, f"{describe(call)} raised {quote(call.error or 'an exception')}", index)


def malformed_answer(call: Call, index: int, is_ledger: bool) -> Violation:
    if call.name == "exposure":
        expected = "an int" if is_ledger else "a number"
    elif call.name == "snapshot":
        expected = "cap, exposure, remaining, frozen and calls"
    elif is_ledger:
        expected = "one of " + ", ".join(OUTCOMES.get(call.name, ()))
    else:
        expected = "True or False"
    message = f"{describe(call)} gave {quote(call.answer)}, expected {expected}"
    return Violation("wrong_answer", message, index)


def accepted_bad_amount(call: Call, index: int, is_ledger: bool) -> Violation | None:
    turned_away = call.answer is False
    if is_ledger:
        turned_away = answered(call, is_ledger) and call.answer not in tuple(STATE_AFTER)
    if turned_away or call.status != "returned":
        return None
    message = f"{describe(call)} was not turned away: it gave {quote(call.answer)}"
    return Violation("bad_input", message, index)
