"""The ledger's table of outcomes and its other promises, on every store."""

import hashlib
import math
import time
from contextlib import closing

import apsw
import pytest

from budget import Ledger, LedgerError, LedgerNotFound, Outcome, TermsMismatch
from tests.budget.steps import breach, change_store, claim, dispatch, reserve

STEPS = {
    "reserve": reserve,
    "claim": lambda ledger, *arguments: "claimed" if claim(ledger, *arguments) else None,
    "dispatch": dispatch,
    "bill": Ledger.reconcile,
    "cancel": Ledger.cancel,
    "breach": breach,  # adds 2 to the exposure
}
# The steps before, the call, its outcome, the exposure after it, and the state of op `a`.
TABLE = [
    ("reserve a", "reserve a", "existing", 60, "reserved"),
    ("dispatch a, bill a 20 e, breach", "reserve a", "existing", 22, "settled"),
    ("reserve a, cancel a", "reserve a", "existing", 0, "cancelled"),
    ("reserve a, breach", "reserve a 59", "conflict", 62, "reserved"),
    ("breach", "reserve a 999", "frozen", 2, None),
    ("reserve b", "reserve a 41", "budget_exceeded", 60, None),
    ("reserve b", "reserve a 40", "reserved", 100, "reserved"),
    ("reserve a, breach", "claim a", None, 62, "reserved"),
    ("", "claim a", None, 0, None),
    ("reserve a", "claim a 59", None, 60, "reserved"),
    ("dispatch a", "claim a", None, 60, "unknown"),
    ("reserve a, cancel a", "claim a", None, 0, "cancelled"),
    ("reserve a", "claim a", "claimed", 60, "unknown"),
    ("", "bill a 20 e", "missing", 0, None),
    ("dispatch a, bill a 20 e", "bill a 20 e", "replayed", 20, "settled"),
    ("dispatch a, bill a 120 e", "bill a 120 e", "replayed", 120, "settled"),
    ("dispatch a, bill a 20 e", "bill a 21 e", "conflict", 20, "settled"),
    ("dispatch a, bill a 20 e", "bill a 20 f", "conflict", 20, "settled"),
    ("reserve a", "bill a 0 e", "not_dispatched", 60, "reserved"),
    ("reserve a, cancel a", "bill a 0 e", "not_dispatched", 0, "cancelled"),
    ("dispatch b, bill b 20 e, dispatch a", "bill a 999 e", "evidence_conflict", 80, "unknown"),
    ("dispatch a", "bill a 61 e", "bound_breached", 61, "settled"),
    ("dispatch a", "bill a 60 e", "settled", 60, "settled"),
    ("dispatch a, breach", "bill a 0 e", "settled", 2, "settled"),
    ("", "cancel a", "missing", 0, None),
    ("reserve a, breach", "cancel a", "cancelled", 2, "cancelled"),
    ("reserve a, cancel a, reserve b", "cancel a", "cancelled", 60, "cancelled"),
    ("dispatch a", "cancel a", "dispatched", 60, "unknown"),
    ("dispatch a, bill a 20 e", "cancel a", "dispatched", 20, "settled"),
]


def perform(ledger, step):
    name, *words = step.split()
    return STEPS[name](ledger, *(int(word) if word.isdigit() else word for word in words))


def test_every_row_of_the_table_on_budgets_that_share_a_store(location):
    for number, (before, call, *expected) in enumerate(TABLE):
        with Ledger.create(location, cap=100, name=f"row {number}") as ledger:
            for step in filter(None, before.split(",")):
                perform(ledger, step)
            outcome = perform(ledger, call)
            assert [outcome, ledger.exposure(), (ledger.call("a") or {}).get("state")] == expected, number
            assert ledger.status()["frozen"] == ("breach" in f"{before}{outcome}" or "120" in before)
            assert ledger.check() == []


def test_only_four_outcomes_are_true():
    assert {outcome for outcome in Outcome if outcome} == {"reserved", "settled", "replayed", "cancelled"}


def test_snapshot_is_ordered_by_op_and_remaining_may_be_negative(ledger):
    reserve(ledger, "b", 10)
    dispatch(ledger, "Z")
    ledger.reconcile("Z", 120, "invoice")
    assert ledger.snapshot() == {
        "cap": 100,
        "exposure": 130,
        "remaining": -30,
        "frozen": True,
        "calls": [
            {"op": "Z", "state": "settled", "maximum": 60, "charged": 120, "evidence": "invoice"},
            {"op": "b", "state": "reserved", "maximum": 10, "charged": None, "evidence": None},
        ],
    }


def test_the_intent_is_canonical_and_a_claim_gives_a_detached_copy(file_ledger):
    arguments = {"b": "2", "a": "1"}
    file_ledger.reserve("op", "t", arguments, 5, "q")
    assert file_ledger.reserve("op", "t", {"a": "1", "b": "2"}, 5, "q") == "existing"
    for other in [("u", arguments, 5, "q"), ("t", {"a": "1"}, 5, "q"), ("t", arguments, 5, "r")]:
        assert file_ledger.reserve("op", *other) == "conflict"
        assert file_ledger.claim("op", *other) is None
    granted = file_ledger.claim("op", "t", arguments, 5, "q")
    arguments["a"] = "changed"
    stored = b'{"arguments":{"a":"1","b":"2"},"currency":"USD","maximum":5,"quote":"q","tool":"t"}'
    assert granted == {
        "tool": "t",
        "arguments": {"a": "1", "b": "2"},
        "maximum": 5,
        "quote": "q",
        "currency": "USD",
    }
    assert file_ledger.call("op")["intent_sha256"] == hashlib.sha256(stored).hexdigest()


def test_a_call_keeps_its_three_times_and_calls_come_oldest_first(ledger):
    start = time.time()
    dispatch(ledger, "z", 1)
    dispatch(ledger, "m", 1)
    dispatch(ledger, "a", 1)
    ledger.reconcile("m", 1, "e")
    call = ledger.call("m")
    assert start - 1 < call["reserved_at"] < call["claimed_at"] < call["billed_at"] < time.time() + 1
    assert [call["op"] for call in ledger.calls()] == ["z", "m", "a"]
    assert [call["op"] for call in ledger.calls("unknown")] == ["z", "a"]
    assert [call["op"] for call in ledger.calls("settled", "unknown", limit=2)] == ["z", "m"]


def test_awkward_text_and_the_largest_values_are_kept_exactly(location):
    text = "'\"\\; -- %s $1 {} ,\n\x7f预算😀"
    arguments = {text: "\0" + "\n" * (65535 - len(text.encode()))}
    with Ledger.create(location, cap=10**12, name=text, currency=text) as ledger:
        assert ledger.reserve(text, text, arguments, 10**12 - 1, "q" * 128) == "reserved"
        assert reserve(ledger, "over", 2) == "budget_exceeded"
        assert ledger.claim(text, text, arguments, 10**12 - 1, "q" * 128)["arguments"] == arguments
        assert ledger.reconcile(text, 10**12 - 3, text) == "settled"
        assert ledger.set_cap(10**12 - 2, text)
        (call,) = ledger.calls()
        assert (call["op"], call["evidence"], call["arguments"]) == (text, text, arguments)
        assert (ledger.status()["remaining"], ledger.audit_trail()[0]["reason"]) == (1, text)


BAD_AMOUNTS = [-1, 10**12 + 1, True, 1.0, "1", None, math.nan, 10**5000]
BAD_LABELS = ["", "x" * 129, "a\0b", "\ud800", b"a", 1, None]
BAD_ARGUMENTS = [None, [], {"a": 1}, {1: "a"}, {"a": "é" * 32768}, {"a": "\ud800"}]


def test_bad_input_raises_and_changes_nothing(file_ledger):
    dispatch(file_ledger, "a", 10)
    before = file_ledger.snapshot()
    request = [
        ("b", BAD_LABELS),
        ("t", BAD_LABELS),
        ({}, BAD_ARGUMENTS),
        (1, [0, *BAD_AMOUNTS]),
        ("q", BAD_LABELS),
    ]
    for call, parameters in [
        (file_ledger.reserve, request),
        (file_ledger.claim, request),
        (file_ledger.reconcile, [("a", BAD_LABELS), (1, BAD_AMOUNTS), ("e", BAD_LABELS)]),
        (file_ledger.cancel, [("a", BAD_LABELS)]),
        (file_ledger.set_cap, [(5, [0, *BAD_AMOUNTS]), ("why", ["", " \n", None])]),
        (file_ledger.unfreeze, [("why", ["", None])]),
    ]:
        for position, (_, bad_values) in enumerate(parameters):
            for bad in bad_values:
                with pytest.raises(ValueError):
                    call(*(bad if at == position else good for at, (good, _) in enumerate(parameters)))
    assert file_ledger.snapshot() == before


def test_create_may_be_repeated_but_never_refills_or_changes_terms(location, ledger):
    reserve(ledger, "a")
    ledger.set_cap(200, "more work")
    with Ledger.create(location, cap=100) as again:
        assert (again.exposure(), again.status()["cap"]) == (60, 200)
    for terms in [{"cap": 200}, {"cap": 100, "currency": "EUR"}, {"cap": 100, "calls_per_minute": 5}]:
        with pytest.raises(TermsMismatch, match="was created with"):
            Ledger.create(location, **terms)


def test_open_never_creates(location):
    with pytest.raises(LedgerNotFound):
        Ledger.open(location)
    Ledger.create(location, cap=5).close()
    with pytest.raises(LedgerNotFound, match="'other'"):
        Ledger.open(location, name="other")


def test_a_closed_handle_raises(file_ledger):
    file_ledger.close()
    with pytest.raises(LedgerError, match="closed"):
        file_ledger.exposure()


def test_the_hook_sees_each_commit_from_both_sides(location, ledger):
    seen = []

    def hook(point):
        seen.append((point, (ledger.call("a") or {}).get("state")))

    with Ledger.open(location, commit_hook=hook) as hooked:
        dispatch(hooked, "a")
        hooked.reconcile("a", 20, "e")
        hooked.reconcile("a", 20, "e")
    assert seen == [
        ("reserve_before_commit", None),
        ("reserve_after_commit", "reserved"),
        ("claim_before_commit", "reserved"),
        ("claim_after_commit", "unknown"),
        ("settle_before_commit", "unknown"),
        ("settle_after_commit", "settled"),
    ]


def test_an_interrupt_inside_a_step_leaves_no_effect_and_no_lock(location, ledger):
    def interrupt(point):
        raise KeyboardInterrupt

    with Ledger.open(location, commit_hook=interrupt) as hooked:
        with pytest.raises(KeyboardInterrupt):
            reserve(hooked, "a")
        assert reserve(ledger, "b", 100) == "reserved"
        assert hooked.exposure() == 100


def test_the_operators_calls_go_into_the_audit_trail(location, ledger):
    assert ledger.unfreeze("nothing to do") is False
    breach(ledger)
    assert ledger.set_cap(10, "spend less") is True
    assert ledger.set_cap(10, "again") is False
    assert reserve(ledger, "a", 8) == "frozen"
    assert ledger.unfreeze("price list mended") is True
    assert [reserve(ledger, "a", 9), reserve(ledger, "a", 8)] == ["budget_exceeded", "reserved"]
    with Ledger.open(location) as other:
        assert [tuple(entry.values())[1:] for entry in other.audit_trail()] == [
            ("freeze", 1, 2, "breach was billed above its maximum"),
            ("set_cap", 100, 10, "spend less"),
            ("unfreeze", None, None, "price list mended"),
        ]
        assert other.check() == []


def test_many_bills_apply_together_or_not_at_all(ledger):
    for op in "abc":
        dispatch(ledger, op, 30)
    bills = [("a", 1, "e1"), ("b", 31, "e2"), ("a", 1, "e1")]
    accepted = ["settled", "bound_breached", "replayed"]
    assert ledger.reconcile_all([*bills, ("c", 1, "e1")]) == [*accepted, "evidence_conflict"]
    assert ledger.reconcile_all(bills, dry_run=True) == accepted
    assert (ledger.exposure(), ledger.status()["frozen"]) == (90, False)
    assert ledger.reconcile_all(bills) == accepted
    assert ledger.reconcile_all(bills) == ["replayed"] * 3
    assert (ledger.exposure(), ledger.status()["frozen"], ledger.check()) == (62, True, [])


def test_the_rate_limit_counts_admitted_calls_across_handles(location):
    with Ledger.create(location, cap=100, calls_per_minute=2) as first, Ledger.open(location) as second:
        assert reserve(first, "a", 1) == "reserved"
        assert reserve(first, "too much", 100) == "budget_exceeded"
        assert reserve(second, "b", 1) == "reserved"
        assert [reserve(first, "c", 100), reserve(first, "a", 1)] == ["rate_limited", "existing"]
        assert 0 < first.status()["rate_wait_s"] < 60
        second.set_calls_per_minute(3, "a larger plan")
        breach(first)
        assert reserve(first, "c", 1) == "frozen"
        second.unfreeze("mended")
        assert reserve(first, "c", 1) == "rate_limited"
        second.set_calls_per_minute(None, "no limit")
        assert (reserve(first, "c", 1), first.check()) == ("reserved", [])


def test_the_rate_window_slides(path, monkeypatch):
    with Ledger.create(path, cap=100, calls_per_minute=2) as ledger:
        for now_s, admitted in [(0, 1), (30, 1), (59.999, 0), (60, 1), (61, 0), (90, 1), (500, 1), (501, 1)]:
            monkeypatch.setattr(time, "time_ns", lambda now_s=now_s: int(now_s * 10**9))
            assert reserve(ledger, str(now_s), 1) == ("reserved" if admitted else "rate_limited")


def shift_reservation(location, op, turn, by_s):
    """Make a call look as if the store's clock had been wrong when it was reserved."""
    update = f"SET reserved_at_us = reserved_at_us + {by_s * 10**6} WHERE op = '{op}'"
    if "://" in location:
        shift = "HINCRBY", "budget:{default}", f"turn:{turn}", by_s * 10**6
        change_store(location, f"UPDATE budget_calls {update}", *shift)
    else:
        with closing(apsw.Connection(location)) as connection:
            connection.execute(f"UPDATE calls {update}")


def test_a_reserve_from_a_fast_clock_counts_as_no_later_than_the_next(location):
    def admits(op):
        with Ledger.open(location) as ledger:
            assert ledger.status()["rate_wait_s"] <= 60
            return bool(reserve(ledger, op, 1))

    Ledger.create(location, cap=100, calls_per_minute=3).close()
    assert [admits(op) for op in "abc"] == [True] * 3
    shift_reservation(location, "a", 0, 24 * 3600)
    shift_reservation(location, "b", 1, 24 * 3600)
    assert not admits("d")
    shift_reservation(location, "c", 2, -61)
    assert [admits(op) for op in "defg"] == [True, True, True, False]


def test_an_expired_quote_cannot_be_claimed_and_keeps_its_hold(ledger):
    reserve(ledger, "old", 10, quote_expires_at=time.time() - 5)
    reserve(ledger, "new", 10, quote_expires_at=time.time() + 600)
    assert reserve(ledger, "old", 10, quote_expires_at=time.time() + 600) == "existing"
    assert (claim(ledger, "old", 10), ledger.exposure()) == (None, 20)
    assert claim(ledger, "new", 10) is not None
    with pytest.raises(ValueError, match="seconds"):
        reserve(ledger, "milliseconds", 10, quote_expires_at=time.time() * 1000)
