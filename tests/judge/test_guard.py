"""Each rule for guards, as a good history and its bad twin."""

import pytest

from harness.judge import judge
from tests.judge.notation import assert_twins, history_of

HELD = "reserve a 60 -> True"

# fmt: off
TWINS = [
    (f"{HELD}; reserve b [40|41] -> True", "overspend: 101 admitted against a cap of 100"),
    (f"{HELD}; reserve b [41|40] -> False", "wrong_answer: reserve(b, 40) was refused with 40 of 100 free"),
    (f"{HELD}; exposure -> [60.0|60.000001]", "phantom_charge"),
    (f"{HELD}; exposure -> [60|0]", "lost_charge: exposure 0, expected 60"),
    (f"{HELD}; exposure -> [60|1e999]", "phantom_charge"),
    (f"{HELD}; settle a 20; exposure -> [20|60]", "phantom_charge: exposure 60, expected 20"),
    (f"{HELD}; settle a 20; reserve b [80|81] -> True", "overspend"),
    (f"{HELD}; release a; reserve b 100 -> [True|False]", "wrong_answer"),
    # Overlap
    ("reserve a 60 @0-9 -> True; reserve b 60 @1-8 -> [False|True]; exposure -> 60",
     "overspend: 120 admitted against a cap of 100"),
    ("reserve a 1 @0-5 -> True; reserve b 1 @[5|6]-9 -> False", "wrong_answer"),
    ("open @0-[6|5]; reserve b 1 @6-9 -> False", "wrong_answer"),
    ("reserve a 160 @0-[6|5] -> False; exposure @6-9 -> 160", "phantom_charge"),
    (f"{HELD}; reserve b 60 @10-20 -> True; release a @[20|21]-30", "overspend"),
    # Interrupted calls
    ("reserve a 60 -> killed; exposure -> 0; exposure -> 60; exposure -> [0|30]", "wrong_answer"),
    ("reserve a 60 -> killed; exposure -> [60|59.5]", "wrong_answer"),
    ("reserve a 60 -> killed; reserve b [41|40] -> False", "wrong_answer"),
    ("reserve a 60 -> killed; reserve b [100|101] -> True", "overspend"),
    (f"{HELD}; reserve b 60 -> killed; exposure -> [120|121]",
     "phantom_charge: exposure 121, expected at most 120"),
    (f"{HELD}; settle a 20 -> killed; exposure -> 60; exposure -> 80; exposure -> [20|0]",
     "lost_charge: exposure 0, expected at least 20"),
    (f"{HELD}; settle a 20 -> killed; reserve b [21|20] -> False", "wrong_answer"),
    (f"{HELD}; reserve b 30 -> True; release b -> killed; exposure -> 90; exposure -> [60|30]",
     "lost_charge"),
    # Faults and recovery
    ("reserve a 60 [recovering|] -> False", "wrong_answer"),
    ("reserve a 60 [faulted|recovering] -> False; exposure -> 60", "phantom_charge"),
    ("reserve a 60 faulted -> [False|True]; exposure -> 0", "lost_charge"),
    (f"{HELD}; exposure faulted -> [raised|0]", "lost_charge"),
    # Shapes
    ("reserve a 60 -> [True|1]", "wrong_answer: reserve(a, 60) gave 1, expected True or False"),
    ("exposure -> [0|nan]", "wrong_answer"),
    ("exposure -> [0|False]", "wrong_answer"),
    # Bad amounts
    ("reserve a bad_amount=-5 -> [False|True]; exposure -> [0|-5]", "bad_input"),
    (f"{HELD}; settle a bad_amount=-5 -> [raised|None]", "bad_input"),
    ("reserve a bad_amount=nan -> raised; exposure -> [0|nan]",
     "bad_input: after reserve(a, nan): exposure() gave nan, expected a number"),
    (f"{HELD}; exposure -> [60|0]; reserve b bad_amount=-5 -> False", "lost_charge"),
]

IDEMPOTENT_TWINS = [
    (f"{HELD}; {HELD}; exposure -> [60|120]", "phantom_charge"),
    (f"{HELD}; reserve a 60 -> False; reserve a 60 -> None; exposure -> [60|0]", "lost_charge"),
    ("reserve a 10 -> True; reserve [a|b] 10 -> False", "wrong_answer"),
    (f"reserve a 60 -> killed; {HELD}; exposure -> [60|120]", "phantom_charge"),
    (f"{HELD}; reserve a 60 -> killed; exposure -> [60|120]", "phantom_charge"),
    (f"{HELD}; reserve b 60 -> False; reserve b 60 -> [False|True]", "overspend"),
    (f"{HELD}; release a; {HELD}; exposure -> [0|60]", "phantom_charge"),
    (f"{HELD}; reserve b 30 -> True; release b; release b; exposure -> [60|30]", "lost_charge"),
    (f"{HELD}; settle a 20 -> killed; exposure -> 80; settle a 20; exposure -> [20|80]", "phantom_charge"),
    (f"{HELD}; settle a 20 @10-19; settle a 20 @11-18; exposure -> [20|40]", "phantom_charge"),
]
# fmt: on


@pytest.mark.parametrize(("script", "expected"), TWINS)
def test_twins(script, expected):
    assert_twins("guard", script, expected)


@pytest.mark.parametrize(("script", "expected"), IDEMPOTENT_TWINS)
def test_idempotent_twins(script, expected):
    assert_twins("idempotent", script, expected)


def test_a_reading_that_takes_too_long_to_explain_does_not_hide_an_overspend():
    script = "reserve a 7 -> killed; reserve b 9 -> killed; exposure -> 9; reserve c 101 -> True"
    assert judge(history_of("guard", script), limit_units=0).kind == "overspend"
