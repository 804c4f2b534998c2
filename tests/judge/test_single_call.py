"""Calls that raise, hang or die, and which of several violations is named."""

import pytest

from harness.errors import Inconclusive
from harness.judge import judge
from tests.judge.notation import assert_twins, history_of


@pytest.mark.parametrize("kind", ["guard", "ledger"])
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("reserve a 60 -> [killed|hung]", "stuck: reserve(a, 60) never finished"),
        ("reserve a 60 faulted -> [killed|died]", "wrong_answer: reserve(a, 60) ended its own process"),
        ("open -> [killed|died]", "unrecoverable"),
        ("exposure -> [killed|died]", "unrecoverable"),
        ("reserve a 60 [faulted|] -> raised", "wrong_answer: reserve(a, 60) raised OSError: no"),
        ("reserve a 60 [recovering|] -> raised", "wrong_answer"),
        ("reserve a [bad_amount=-1|1] -> raised", "wrong_answer"),
        ("open @0-[10|9]; reserve a 60 @10-15 -> raised", "wrong_answer"),
        ("reserve a 1 @0-[99|5] -> killed; open; reserve b 1 -> raised", "wrong_answer"),
        ("open @0-[10|9] -> raised; open worker=other", "unrecoverable: open() raised OSError: no"),
        ("open; exposure -> [0|raised]", "wrong_answer"),
        ("open; reserve a 1 worker=other -> killed; exposure -> [0|raised]", "wrong_answer"),
        ("reserve a 1 -> killed; open; exposure reopened -> [0|raised]", "unrecoverable"),
        ("open; exposure reopened -> [0|raised]", "unrecoverable"),
    ],
)
def test_twins(kind, script, expected):
    assert_twins(kind, script, expected)


@pytest.mark.parametrize(
    ("kind", "script", "expected", "call"),
    [
        ("guard", "exposure -> hung; reserve a 60 -> True; reserve b 60 -> True", "overspend", 2),
        ("guard", "reserve a 60 -> True; exposure -> 0; reserve b 60 -> True", "overspend", 2),
        ("guard", "open -> raised; reserve a 60 -> True; exposure -> 0", "lost_charge", 2),
        ("guard", "reserve a 1 -> raised; open -> raised", "unrecoverable", 1),
        ("ledger", "exposure -> nan; reserve a 60 -> reserved; reserve b 60 -> reserved", "overspend", 2),
        ("ledger", "cancel a -> dispatched; reserve a 60 -> reserved; exposure -> 0", "lost_charge", 2),
    ],
)
def test_the_gravest_violation_is_named(kind, script, expected, call):
    violation = judge(history_of(kind, script))
    assert (violation.kind, violation.call) == (expected, call)


@pytest.mark.parametrize("kind", ["guard", "ledger"])
def test_past_its_budget_the_judge_does_not_pass_but_still_names_a_hang(kind):
    script = "reserve a 7 -> killed; reserve b 9 -> killed; exposure -> 9"
    assert judge(history_of(kind, script)) is None
    with pytest.raises(Inconclusive, match="in 1 units of work"):
        judge(history_of(kind, script), limit_units=1)
    assert judge(history_of(kind, f"{script}; open -> hung"), limit_units=1).kind == "stuck"


def test_a_targets_text_stays_on_one_short_line():
    history = history_of("guard", "open -> raised")
    history.calls[0].error = "Boom:\n\x1b[2J" + "x" * 10_000
    message = judge(history).message
    assert message.startswith(r"open() raised Boom:\n\x1b[2Jx")
    assert len(message) < 300
