"""Puts the findings on a history together into one verdict."""

from contextlib import suppress

from msgspec.structs import replace

from harness.errors import Inconclusive
from harness.history import History, Violation
from harness.judge.findings import describe, worst
from harness.judge.guard import judge_guard
from harness.judge.ledger.decide import judge_ledger
from harness.judge.single_call import accepted_bad_amount, unfinished_call
from harness.judge.work import BASE_UNITS, UNITS_PER_CALL, WorkLimit


def judge(history: History, limit_units: int | None = None) -> Violation | None:
    """The worst violation in the history, or None if it can be explained.

    Raises Inconclusive if the search reaches its limit and nothing else is wrong.
    """
    if limit_units is None:
        limit_units = BASE_UNITS + UNITS_PER_CALL * len(history.calls)
    bad_calls = [index for index, call in enumerate(history.calls) if call.bad_amount]
    is_ledger = history.kind == "ledger"
    accepted = worst(accepted_bad_amount(history.calls[index], index, is_ledger) for index in bad_calls)
    unfinished = unfinished_call(history)
    try:
        unexplained = _judge_answers(history, limit_units)
    except Inconclusive:
        if accepted or unfinished:
            return accepted or unfinished
        raise
    if unexplained and bad_calls:
        with suppress(Inconclusive):
            if _judge_answers(_before(history, history.calls[bad_calls[0]].start), limit_units) is None:
                return accepted or _blame_bad_call(history, bad_calls, unexplained)
        return worst([unexplained, accepted])
    return unexplained or accepted or unfinished


def _judge_answers(history: History, limit_units: int) -> Violation | None:
    judge_kind = judge_ledger if history.kind == "ledger" else judge_guard
    return judge_kind(history, WorkLimit(limit_units))


def _before(history: History, moment: int) -> History:
    """The history as it stood just before that moment: calls that were running count as interrupted."""
    calls = [
        call if call.end < moment else replace(call, status="killed", answer=None)
        for call in history.calls
        if call.start < moment
    ]
    return replace(history, calls=calls)


def _blame_bad_call(history: History, bad_calls: list[int], unexplained: Violation) -> Violation:
    calls = history.calls
    seen_at = calls[-1 if unexplained.call is None else unexplained.call].end
    latest = max((index for index in bad_calls if calls[index].start <= seen_at), default=bad_calls[0])
    return Violation("bad_input", f"after {describe(calls[latest])}: {unexplained.message}", unexplained.call)
