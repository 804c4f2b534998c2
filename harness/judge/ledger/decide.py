"""Decides whether a ledger's answers are linearizable: the cheap ways first."""

from operator import attrgetter

from harness.errors import Inconclusive
from harness.history import History, Snapshot, Violation
from harness.judge.conduct import answered, malformed_answer
from harness.judge.effort import Effort
from harness.judge.findings import gravest
from harness.judge.ledger.bounds import safety_violation
from harness.judge.ledger.explain import explain_dead_end, explain_first_dead_end
from harness.judge.ledger.search import Search
from harness.judge.ledger.snapshots import self_contradiction
from harness.judge.ledger.steps import Step, plan_steps
from harness.judge.ledger.windows import window_search
from harness.judge.model import LedgerModel

FIRST_PATIENCE_STEPS = 2_000
FIRST_WINDOW_POSITIONS = 4
SHORT_HISTORY_CALLS = 200


def judge_ledger(history: History, effort: Effort) -> Violation | None:
    malformed = _malformed(history)
    if malformed:
        return gravest([safety_violation(history), malformed])
    if _agrees_in_order_of_return(history):
        return None
    try:
        return _search(history, effort)
    except Inconclusive:
        unsafe = safety_violation(history)
        if unsafe:
            return unsafe
        raise


def _malformed(history: History) -> Violation | None:
    for index, call in enumerate(history.calls):
        if call.status != "returned" or call.bad_amount:
            continue
        if not answered(call, True):
            return malformed_answer(call, index, is_ledger=True)
        if isinstance(call.answer, Snapshot) and (message := self_contradiction(call.answer, history.cap)):
            return Violation("wrong_answer", message, index)
    return None


def _agrees_in_order_of_return(history: History) -> bool:
    model = LedgerModel(history.cap)
    for call in sorted(history.calls, key=attrgetter("end")):
        if call.status == "returned" and not call.bad_amount and model.apply(call) != call.answer:
            return False
    return True


def _search(history: History, effort: Effort) -> Violation | None:
    steps = plan_steps(history.calls)
    search = Search(steps, LedgerModel(history.cap), effort)
    # Each look at the whole history is paid for by a stall of comparable length.
    patience_steps = FIRST_PATIENCE_STEPS + len(steps) // 8
    explained = search.run(patience_steps)
    if explained:
        return None
    unsafe = safety_violation(history)
    if unsafe:
        return unsafe
    while explained is None:  # the effort's limit ends it
        refutation = _refute_nearby(search, steps, patience_steps)
        if refutation:
            search = refutation
            break
        patience_steps *= 2
        explained = search.run(patience_steps)
    if explained:
        return None
    if len(history.calls) <= SHORT_HISTORY_CALLS:
        return explain_first_dead_end(history) or explain_dead_end(search)
    return explain_dead_end(search)


def _refute_nearby(stuck: Search, steps: list[Step], patience_steps: int) -> Search | None:
    """A search of the stretch before the dead end that has run out of orders, if one does."""
    due, effort = stuck.timeline.due, stuck.effort
    blocked = due[stuck.furthest]
    for blurred in (True, False):
        positions = FIRST_WINDOW_POSITIONS
        stop_at = effort.spent_steps + patience_steps
        while positions < stuck.furthest and effort.spent_steps < stop_at:
            began = min(due[stuck.furthest - positions].closes, blocked.call.start)
            effort.spend(len(steps) // 16)
            window = window_search(steps, stuck.cap, began, blocked.closes, effort, blurred=blurred)
            if window and window.run(patience_steps) is False:
                return window
            positions *= 8
    return None
