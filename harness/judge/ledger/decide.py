"""Decides whether a ledger's answers are linearizable: the cheap ways first."""

from operator import attrgetter

from harness.errors import Inconclusive
from harness.history import History, Snapshot, Violation
from harness.judge.conduct import answered, malformed_answer
from harness.judge.effort import Effort
from harness.judge.findings import gravest
from harness.judge.ledger.bounds import safety_violation
from harness.judge.ledger.explain import explain_dead_end, explain_first_dead_end
from harness.judge.ledger.refute import Refuter
from harness.judge.ledger.search import Search
from harness.judge.ledger.snapshots import self_contradiction
from harness.judge.ledger.steps import Step, plan_steps
from harness.judge.model import LedgerModel

FIRST_PATIENCE_STEPS = 2_000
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
    steps = plan_steps(history.calls, effort)
    search = Search(steps, LedgerModel(history.cap), effort)
    # Each look at the whole history is paid for by a stall of comparable length.
    patience_steps = FIRST_PATIENCE_STEPS + len(steps) // 8
    explained = search.run(patience_steps)
    if explained:
        return None
    unsafe = safety_violation(history)
    if unsafe:
        return unsafe
    if explained is None:
        refutation = _search_and_refute_in_turn(search, steps, patience_steps)
        if refutation is None:
            return None
        search = refutation
    if len(history.calls) <= SHORT_HISTORY_CALLS:
        return explain_first_dead_end(history) or explain_dead_end(search)
    return explain_dead_end(search)


def _search_and_refute_in_turn(search: Search, steps: list[Step], patience_steps: int) -> Search | None:
    """A search that has run out of orders, or None if an order is found."""
    refuter = Refuter(search, steps)
    while True:  # the limit on effort ends it
        if window := refuter.refute(patience_steps):
            return window
        patience_steps *= 2
        explained = search.run(patience_steps)
        if explained is not None:
            return None if explained else search
