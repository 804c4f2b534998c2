"""Words the dead end of a search that has run out of orders."""

from harness.errors import Inconclusive
from harness.history import History, Row, Snapshot, Violation
from harness.judge.findings import describe, overspend, quote, wrong_reading
from harness.judge.ledger.points import NEVER, Point, plain_points
from harness.judge.ledger.search import Search
from harness.judge.ledger.snapshots import same_row
from harness.judge.model import ABSENT, LedgerModel
from harness.judge.work import WorkLimit

EXPLAINING_UNITS = 100_000


def explain_first_dead_end(history: History) -> Violation | None:
    """Blames the first answer that cannot be explained, or gives None if finding it takes too long.

    The deciding search learns from later answers, so a late wrong one can stop it at a right, earlier one.
    """
    certain, doubtful = plain_points(history.calls)
    try:
        search = Search(certain + doubtful, LedgerModel(history.cap), WorkLimit(EXPLAINING_UNITS))
        search.run(NEVER)
    except Inconclusive:
        return None
    return explain_dead_end(search)


def explain_dead_end(search: Search) -> Violation:
    point = _blocked_point(search)
    call, answer = point.call, point.call.answer
    alternatives = search.alternatives[point.index]
    reading = answer.exposure if isinstance(answer, Snapshot) else answer
    exposures = [exposure for exposure in alternatives if isinstance(exposure, int)]
    least, most = (search.relaxation.least, search.relaxation.most) if search.relaxation else (0, 0)
    if isinstance(reading, int) and exposures and not any(search.reads_as(reading, e) for e in exposures):
        return wrong_reading(reading, min(exposures) + least, max(exposures) + most, point.index)
    admitted = search.deepest[2] + least + call.amount
    if answer == "reserved" and alternatives == {"budget_exceeded"} and admitted > search.cap:
        return overspend(admitted, search.cap, point.index)
    if isinstance(answer, Snapshot):
        return _wrong_snapshot(answer, search, point.index)
    if answer is None:
        message = f"no order of the calls explains the answers around the interrupted {describe(call)}"
        return Violation("wrong_answer", message, point.index)
    expected = " or ".join(sorted(str(other) for other in alternatives if other != answer))
    reason = f"expected {expected}" if expected else "which no order of the calls explains"
    return Violation("wrong_answer", f"{describe(call)} gave {answer}, {reason}", point.index)


def _blocked_point(search: Search) -> Point:
    """The point at the dead end or, if that was interrupted, the answer which says that it took effect."""
    ahead = search.positions.due[search.furthest :]
    blocked = ahead[0]
    witnesses = (
        point
        for point in ahead
        if point.closes == blocked.closes
        and not point.interrupted
        and (point.call.op == blocked.call.op or point.call.name == "snapshot")
    )
    return next(witnesses, blocked)


def _wrong_snapshot(snapshot: Snapshot, search: Search, index: int) -> Violation:
    position, taken, _, frozen, _ = search.deepest
    rows = {row.op: row for row in snapshot.calls}
    for op in sorted({*rows, *search.start.entries, *search.changes}):
        row, entry = rows.get(op), search.entry(op, position, taken)
        if search.relaxation and op in search.relaxation.ops:
            continue
        if entry is not ABSENT if row is None else not same_row(row, entry):
            expected = None if entry is ABSENT else entry.row(op)
            message = f"snapshot shows {quote(op)} as {_row_text(row)}, expected {_row_text(expected)}"
            return Violation("wrong_answer", message, index)
    if snapshot.frozen != frozen:
        return Violation("wrong_answer", f"snapshot shows frozen {snapshot.frozen}, expected {frozen}", index)
    return Violation("wrong_answer", "no order of the calls gives this snapshot", index)


def _row_text(row: Row | None) -> str:
    if row is None:
        return "absent"
    has_bill = row.charged is not None or row.evidence
    bill = f", charged {row.charged}, evidence {quote(row.evidence)}" if has_bill else ""
    return f"{row.state} (maximum {row.maximum}{bill})"
