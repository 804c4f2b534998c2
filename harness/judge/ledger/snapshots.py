"""What a snapshot must satisfy by itself, and when its rows equal the model's."""

from itertools import pairwise

from harness.history import Row, Snapshot
from harness.judge.findings import quote
from harness.judge.model import Entry
from harness.judge.states import STATES

ROWS_PER_UNIT = 4


def same_row(row: Row, entry: Entry) -> bool:
    if row.state != entry.state or row.maximum != entry.maximum:
        return False
    if row.state == "settled":
        return row.charged == entry.exposure and row.evidence == entry.evidence
    return not row.charged and not row.evidence  # None, 0 and "" all say that there is no bill


def self_contradiction(snapshot: Snapshot, cap: int) -> str | None:
    if snapshot.cap != cap:
        return f"snapshot shows a cap of {snapshot.cap}, expected {cap}"
    if snapshot.remaining != cap - snapshot.exposure:
        return f"snapshot shows {snapshot.remaining} remaining, expected {cap - snapshot.exposure}"
    for row, following in pairwise(snapshot.calls):
        if row.op >= following.op:
            return f"snapshot lists {quote(row.op)} before {quote(following.op)}, expected ops in order"
    total = 0
    for row in snapshot.calls:
        if row.state not in STATES:
            return (
                f"snapshot shows {quote(row.op)} as {quote(row.state)}, expected one of {', '.join(STATES)}"
            )
        if row.state != "cancelled":
            total += (row.charged or 0) if row.state == "settled" else row.maximum
    if total != snapshot.exposure:
        return f"snapshot shows exposure {snapshot.exposure}, but its calls add up to {total}"
    return None
