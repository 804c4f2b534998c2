"""Decides whether a ledger's answers are linearizable: the cheap ways first."""

from operator import attrgetter

from harness.errors import Inconclusive
from harness.history import History, Snapshot, Violation
from harness.judge.findings import worst
from harness.judge.ledger.bounds import safety_violation
from harness.judge.ledger.explain import explain_dead_end, explain_first_dead_end
from harness.judge.ledger.points import plan_points
from harness.judge.ledger.refute import Refuter
from harness.judge.ledger.search import Search
from harness.judge.ledger.snapshots import self_contradiction
from harness.judge.model import LedgerModel
from harness.judge.single_call import answered, malformed_answer
from harness.judge.work import WorkLimit

FIRST_NO_PROGRESS_UNITS = 2_000
SHORT_HISTORY_CALLS = 200


def judge_ledger(history: History, work: WorkLimit) -> Violation | None:
    malformed = _malformed(history)
    if malformed:
        return worst([safety_violation(history), malformed])
    if _agrees_in_order_of_return(history):
        return None
    try:
        return _search(history, work)
    except Inconclusive:
        if unsafe := safety_violation(history):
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


def _search(history: History, work: WorkLimit) -> Violation | None:
    points = plan_points(history.calls, work)
    search = Search(points, LedgerModel(history.cap), work)
    # Each look at the whole history is paid for by a comparable amount of search without progress.
    no_progress_units = FIRST_NO_PROGRESS_UNITS + len(points) // 8
    explained = search.run(no_progress_units)
    if explained:
        return None
    if unsafe := safety_violation(history):
        return unsafe
    if explained is None:
        refuter = Refuter(search, points)
        # Refute and search in turn, until one of them runs out of orders or the work limit ends it.
        while explained is None and not (window := refuter.refute(no_progress_units)):
            no_progress_units *= 2
            explained = search.run(no_progress_units)
        if explained:
            return None
        search = window or search
    is_short = len(history.calls) <= SHORT_HISTORY_CALLS
    return (explain_first_dead_end(history) if is_short else None) or explain_dead_end(search)
