import pytest

from tests.cli import zoo
from tests.search.outcomes import outcomes

OVER_THE_CAP = "reserve/reserve over the cap"


@pytest.mark.parametrize(
    ("member", "workload"),
    [
        ("article.py:JsonFile", OVER_THE_CAP),
        ("article.py:JsonFile", "three reserves"),
        ("guard_lock_faults.py:ModuleLock", "reserve/reserve up to the cap"),
        ("guard_lock_faults.py:SharedLock", "settle/release"),
        ("guard_lock_faults.py:RemovesItsFlockFile", OVER_THE_CAP),
        ("guard_lock_faults.py:CloseDropsTheLockf", OVER_THE_CAP),
        ("guard_lock_faults.py:GoesOnAfterALockTimeout", OVER_THE_CAP),
        ("guard_lock_faults.py:FirstOpenResets", "first opens"),
        ("guards_sqlite.py:CheckThenInsert", "reserve/reserve over the cap, on used handles"),
        ("ledger_store_faults.py:ClaimOutsideATransaction", "claim/claim of one op"),
        ("ledger_store_faults.py:BillOutsideATransaction", "reconcile/reconcile of one op, other bill"),
    ],
)
def test_pruning_reaches_every_outcome_of_the_plain_search(member, workload):
    bound = 1 if "guards_sqlite" in member else 2  # with a rollback journal, the plain search takes minutes
    pruned, pruned_runs = outcomes(zoo(member), workload, preemptions=bound)
    plain, plain_runs = outcomes(zoo(member), workload, prune=False, preemptions=bound)
    assert pruned == plain
    assert len(plain) > 1
    assert pruned_runs < plain_runs


def test_each_of_three_racers_gets_to_be_the_one_refused():
    endings, _ = outcomes(zoo("guards.py:FlockRename"), "three reserves")
    assert endings == [[False, True, True, 80], [True, False, True, 80], [True, True, False, 80]]


def test_waiters_inside_postgresql_take_their_turns_in_every_order():
    endings, _ = outcomes(zoo("guards_postgresql.py:RowLock"), "three reserves")
    assert endings == [[False, True, True, 80], [True, False, True, 80], [True, True, False, 80]]
