"""The judge and a search of every order must agree, in both directions."""

import random
from collections import Counter

import pytest

from harness.judge import judge
from harness.judge.ledger.bounds import safety_violation
from harness.judge.ledger.points import NEVER, plan_points
from harness.judge.ledger.windows import Suffix
from harness.judge.model import ABSENT, LedgerModel
from harness.judge.states import OUTCOMES
from harness.judge.work import WorkLimit
from tests.judge.brute import guard_is_explainable, ledger_is_explainable, ledger_step
from tests.judge.generate import guard_history, ledger_history, with_one_change

SEEDS = range(6_000)
GUARD_KINDS = {None, "overspend", "lost_charge", "phantom_charge", "wrong_answer"}


@pytest.mark.parametrize(
    ("generate", "is_explainable", "kinds"),
    [
        (ledger_history, ledger_is_explainable, {*GUARD_KINDS, "double_dispatch"}),
        (guard_history, guard_is_explainable, GUARD_KINDS),
    ],
)
def test_verdicts_agree(generate, is_explainable, kinds):
    seen = Counter()
    for seed in SEEDS:
        rng = random.Random(seed)
        original = generate(rng)
        for history in (original, with_one_change(rng, original)):
            violation = judge(history)
            assert (violation is None) == is_explainable(history), (seed, violation, history)
            seen[violation and violation.kind] += 1
    assert set(seen) == kinds
    assert min(seen.values()) > 50


def test_the_model_gives_every_outcome_as_the_plain_rules_do_and_in_the_states_that_the_table_lists():
    seen = set()
    for seed in range(1_000):
        history = ledger_history(random.Random(seed), most_calls=20)
        model, rows = LedgerModel(history.cap), {}
        for call in history.calls:
            expected, rows = ledger_step(rows, history.cap, call)
            before = model.entries.get(call.op, ABSENT).state
            assert model.apply(call) == expected, seed
            if call.name in OUTCOMES:
                seen.add((call.name, expected, "cancelled" if expected == "cancelled" else before))
    assert seen == {
        (name, outcome, state)
        for name in OUTCOMES
        for outcome, states in OUTCOMES[name].items()
        for state in states
    }


def test_no_short_cut_refutes_a_true_history():
    """Bounds and windows are used only on long histories, where no brute force could check them."""
    for seed in range(3_000):
        rng = random.Random(seed)
        history, work = ledger_history(rng, most_calls=16), WorkLimit(NEVER)
        assert safety_violation(history) is None, seed
        points = sorted(plan_points(history.calls, work), key=lambda point: point.opens)
        suffix = Suffix(LedgerModel(history.cap), points)
        for began in sorted(rng.sample(range(30), 3)):
            suffix = suffix.since(began) or suffix
            ended = rng.choice([began + rng.randint(0, 12), 200])
            for relaxed in (False, True):
                assert suffix.window(ended, work, relaxed=relaxed).run(NEVER), (seed, began, ended)
