from typing import get_args

import pytest

from harness.calls import BY_NAME, CALLS, positional_arguments
from harness.history import CallName

VALUES = {"op": "a", "amount": 6, "tool": "t", "arguments": {}, "quote": "q", "evidence": "e"}


@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("ledger", "claim", ("a", "t", {}, 6, "q")),
        ("ledger", "reconcile", ("a", 6, "e")),
        ("ledger", "snapshot", ()),
        ("guard", "reserve", ("a", 6)),
        ("guard", "settle", ("a", 6)),
        ("guard", "release", ("a",)),
    ],
)
def test_a_call_picks_its_arguments(kind, name, expected):
    assert positional_arguments(kind, name, VALUES) == expected


def test_files_can_name_every_call_on_a_handle():
    assert set(get_args(CallName)) == BY_NAME.keys() - {"create"}


def test_the_kinds_agree_on_a_call_that_both_have():
    for name in CALLS["ledger"].keys() & CALLS["guard"].keys():
        ledger, guard = CALLS["ledger"][name], CALLS["guard"][name]
        assert (ledger.takes_op, ledger.least_amount) == (guard.takes_op, guard.least_amount)
