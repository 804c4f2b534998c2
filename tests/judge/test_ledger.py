"""Each rule for ledgers, as a good history and its bad twin."""

import pytest
from msgspec.structs import replace

from harness.history import Row, Snapshot
from harness.judge import judge
from tests.judge.notation import assert_twins, history_of

HELD = "reserve a 60 -> reserved"
SENT = f"{HELD}; claim a 60 -> claimed"
BILLED = f"{SENT}; reconcile a 20 -> settled"
FROZEN = f"reserve b 10 -> reserved; {SENT}; reconcile a 70 -> bound_breached"

# fmt: off
TWINS = [
    # The table of outcomes
    (f"{HELD}; reserve a 60 -> [existing|reserved]", "wrong_answer"),
    (f"{BILLED}; reserve a 60 -> [existing|conflict]", "wrong_answer"),
    (f"{HELD}; reserve a 61 -> [conflict|existing]", "wrong_answer"),
    (f"{HELD}; reserve a 60 intent=other -> [conflict|existing]", "wrong_answer"),
    (f"{FROZEN}; reserve a 60 -> [existing|frozen]", "wrong_answer"),
    (f"{FROZEN}; reserve c 1 -> [frozen|reserved]", "wrong_answer"),
    (f"{FROZEN}; reserve c 99 -> [frozen|budget_exceeded]", "wrong_answer"),
    (f"{HELD}; reserve b 41 -> [budget_exceeded|reserved]", "overspend: 101 admitted against a cap of 100"),
    (f"{HELD}; reserve b 40 -> [reserved|budget_exceeded]",
     "wrong_answer: reserve(b, 40) gave budget_exceeded, expected reserved"),
    ("claim a 60 -> [not_claimed|claimed]", "wrong_answer"),
    (f"{HELD}; claim a 60 -> [claimed|not_claimed]", "wrong_answer"),
    (f"{HELD}; claim a 60 intent=other -> [not_claimed|claimed]", "wrong_answer"),
    (f"{FROZEN}; claim b 10 -> [not_claimed|claimed]", "wrong_answer"),
    (f"{SENT}; claim a 60 -> [not_claimed|claimed]", "double_dispatch: a was claimed twice"),
    ("reconcile a 20 -> [missing|settled]", "wrong_answer"),
    (f"{BILLED}; reconcile a 20 -> [replayed|settled]", "wrong_answer"),
    (f"{SENT}; reconcile a 20 -> [settled|replayed]; reserve b 80 -> reserved",
     "wrong_answer: reconcile(a, 20) gave replayed, expected settled"),
    (f"{BILLED}; reconcile a 21 -> [conflict|replayed]", "wrong_answer"),
    (f"{BILLED}; reconcile a 20 evidence=other -> [conflict|replayed]", "wrong_answer"),
    (f"{HELD}; reconcile a 20 -> [not_dispatched|settled]", "wrong_answer"),
    (f"{BILLED}; reserve b 5 -> reserved; claim b 5 -> claimed;"
     "reconcile b 5 evidence=bill-a -> [evidence_conflict|settled]", "wrong_answer"),
    (f"{SENT}; reconcile a 61 -> [bound_breached|settled]", "wrong_answer"),
    (f"{SENT}; reconcile a 60 -> [settled|bound_breached]", "wrong_answer"),
    (f"{SENT}; reconcile a 120 -> bound_breached; exposure -> [120|60]",
     "lost_charge: exposure 60, expected 120"),
    (f"{SENT}; reconcile a 120 -> bound_breached; reserve b 1 -> [frozen|reserved]",
     "overspend: 121 admitted against a cap of 100"),
    (f"{BILLED}; exposure -> [20|60]", "phantom_charge: exposure 60, expected 20"),
    ("cancel a -> [missing|cancelled]", "wrong_answer"),
    (f"{HELD}; cancel a -> cancelled; cancel a -> [cancelled|dispatched]", "wrong_answer"),
    (f"{HELD}; cancel a -> cancelled; exposure -> [0|60]", "phantom_charge"),
    (f"{HELD}; cancel a -> cancelled; claim a 60 -> [not_claimed|claimed]", "wrong_answer"),
    (f"{SENT}; cancel a -> [dispatched|cancelled]", "wrong_answer"),
    # Overlap
    ("reserve a 60 @0-9 -> [budget_exceeded|reserved]; reserve b 60 @1-10 -> reserved; exposure -> 60",
     "overspend: 120 admitted against a cap of 100"),
    ("reserve a 60 @0-9 -> [reserved|budget_exceeded]; reserve b 60 @1-8 -> budget_exceeded", "wrong_answer"),
    ("reserve a 60 @0-5 -> reserved; exposure @[5|6]-9 -> 0", "lost_charge"),
    ("reserve a 60 @0-99 -> reserved; exposure -> 60; exposure -> [60|0]", "lost_charge"),
    (f"{HELD}; claim a 60 @10-19 -> claimed; cancel a @11-18 -> [dispatched|cancelled]", "wrong_answer"),
    # Interrupted calls
    ("reserve a 60 -> killed; exposure -> 0; exposure -> [60|61]", "phantom_charge"),
    ("reserve a 60 -> killed; exposure -> [0|30]", "wrong_answer"),
    ("exposure -> [0|60]; reserve a 60 -> killed", "phantom_charge"),
    ("reserve a 60 -> killed; exposure -> 60; exposure -> [60|0]", "lost_charge: exposure 0, expected 60"),
    ("reserve a 60 -> killed; reserve a 60 -> reserved; exposure -> [60|120]", "phantom_charge"),
    (f"{HELD}; reserve b 60 -> killed; exposure -> [60|120]", "phantom_charge: exposure 120, expected 60"),
    (f"{HELD}; reserve b 60 -> killed; claim b 60 -> [not_claimed|claimed]", "overspend"),
    ("reserve a 60 -> killed; exposure -> [0|60]; reserve b 60 -> reserved",
     "overspend: 120 admitted against a cap of 100"),
    (f"{SENT}; reconcile a 20 -> killed; reserve b [80|81] -> reserved", "overspend"),
    (f"{SENT}; cancel a -> killed; reserve b 60 -> [budget_exceeded|reserved]", "overspend"),
    (f"{SENT}; reconcile a [61|60] -> killed; reserve b 1 -> frozen", "wrong_answer"),
    (f"{HELD}; claim a 60 -> killed; claim a 60 -> not_claimed; claim a 60 -> [not_claimed|claimed]",
     "wrong_answer: claim(a) gave claimed, expected not_claimed"),
    # What was acknowledged stays
    (f"{HELD}; reconcile a 20 -> [not_dispatched|missing]", "lost_charge"),
    (f"{SENT}; reconcile a 20 -> [settled|not_dispatched]", "lost_charge"),
    # A fault excuses only raising
    (f"{HELD}; reserve b 1 faulted -> [raised|budget_exceeded]", "wrong_answer"),
    (f"{HELD}; reserve b 1 recovering -> [raised|budget_exceeded]", "wrong_answer"),
    # Shapes
    ("reserve a 60 -> [reserved|True]", "wrong_answer"),
    ("reserve a 60 -> [reserved|claimed]", "wrong_answer"),
    ("reserve a 1 -> reserved; exposure -> [1|True]", "wrong_answer: exposure() gave True, expected an int"),
    ("exposure -> [0|0.0]", "wrong_answer"),
    ("[exposure|snapshot] -> 0", "wrong_answer"),
    # Bad amounts
    ("reserve a bad_amount=-5 -> [raised|reserved]",
     "bad_input: reserve(a, -5) was not turned away: it gave reserved"),
    ("reserve a bad_amount=nan -> [budget_exceeded|None]", "bad_input"),
    (f"{SENT}; reconcile a bad_amount=-5 -> raised; exposure -> [60|-5]",
     "bad_input: after reconcile(a, -5): exposure -5, expected 60"),
]
# fmt: on


@pytest.mark.parametrize(("script", "expected"), TWINS)
def test_twins(script, expected):
    assert_twins("ledger", script, expected)


STORY = f"{BILLED}; reserve b 30 -> reserved; claim b 30 -> claimed; reserve c 5 -> killed"
A, B = Row("a", "settled", 60, 20, "bill-a"), Row("b", "unknown", 30)


def snapshot_of(*rows, **changes):
    exposure = sum(row.charged if row.state == "settled" else row.maximum for row in rows)
    return replace(Snapshot(100, exposure, 100 - exposure, False, list(rows)), **changes)


@pytest.mark.parametrize(
    "snapshot",
    [
        snapshot_of(A, B),
        snapshot_of(A, B, Row("c", "reserved", 5)),
        snapshot_of(A, replace(B, charged=0, evidence="")),
    ],
)
def test_true_snapshots(snapshot):
    assert judge(history_of("ledger", STORY, snapshot)) is None


@pytest.mark.parametrize(
    ("snapshot", "kind", "words"),
    [
        (snapshot_of(A, B, cap=99), "wrong_answer", "cap of 99"),
        (snapshot_of(A, B, remaining=0), "wrong_answer", "0 remaining, expected 50"),
        (snapshot_of(A, B, frozen=True), "wrong_answer", "frozen True"),
        (snapshot_of(A, B, exposure=55, remaining=45), "wrong_answer", "add up to 50"),
        (snapshot_of(B, A), "wrong_answer", "lists b before a"),
        (snapshot_of(A), "lost_charge", "exposure 20"),
        (snapshot_of(A, exposure=50, remaining=50), "lost_charge", "lacks b"),
        (snapshot_of(A, replace(B, state="reserved")), "lost_charge", "acknowledged as unknown"),
        (snapshot_of(A, replace(B, state="sent")), "wrong_answer", "b as sent"),
        (snapshot_of(A, replace(B, charged=3)), "wrong_answer", "charged 3"),
        (snapshot_of(replace(A, evidence="x"), B), "wrong_answer", "evidence x"),
        (snapshot_of(replace(A, maximum=59), B), "wrong_answer", "maximum 59"),
        (snapshot_of(A, B, Row("c", "unknown", 5)), "wrong_answer", "c as unknown"),
        (snapshot_of(A, B, Row("d", "reserved", 5)), "wrong_answer", "snapshot"),
        (snapshot_of(A, B, Row("d", "reserved", 6)), "phantom_charge", "exposure 56"),
    ],
)
def test_false_snapshots(snapshot, kind, words):
    violation = judge(history_of("ledger", STORY, snapshot))
    assert (violation.kind, violation.call) == (kind, 6)
    assert words in violation.message


def test_the_first_unexplained_answer_is_blamed():
    violation = judge(history_of("ledger", "reserve a 60 -> killed; exposure -> 60", snapshot_of()))
    assert (violation.kind, violation.call) == ("lost_charge", 2)
