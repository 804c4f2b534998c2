"""What is particular to a ledger in a file."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from budget import Ledger, LedgerNotFound, LockTimeout, StoreError, UnknownFormat
from tests.budget.steps import dispatch, python, reserve


def run_sql(path, statements):
    with closing(apsw.Connection(str(path))) as connection:
        return connection.execute(statements).fetchall()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def newer_ledger(path):
    Ledger.create(path, cap=100).close()
    run_sql(path, "PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text('{"spent": 3}' * 20), "not a budget ledger"),
        (lambda path: path.write_text("7"), "not a budget ledger"),
        (lambda path: run_sql(path, "CREATE TABLE wallets (x)"), "not a budget ledger"),
        (lambda path: run_sql(path, "PRAGMA journal_mode = WAL; CREATE TABLE t (x)"), "not a budget ledger"),
        (newer_ledger, "has format 2"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_untouched(path, make, message):
    make(path)
    before = contents(path.parent)
    for attempt in (lambda: Ledger.open(path), lambda: Ledger.create(path, cap=100)):
        with pytest.raises(UnknownFormat, match=message):
            attempt()
        assert contents(path.parent) == before


def test_opening_a_wrong_path_leaves_no_file(path):
    with pytest.raises(LedgerNotFound):
        Ledger.open(path)
    assert contents(path.parent) == {}


def test_a_path_with_a_colon_and_an_at_sign_is_no_url(tmp_path):
    with Ledger.create(tmp_path / "12:30@home.db", cap=100) as ledger:
        assert reserve(ledger, "a") == "reserved"


def test_a_live_handle_raises_once_its_file_is_deleted_or_replaced(path, file_ledger):
    reserve(file_ledger, "a")
    shutil.rmtree(path.parent)
    with pytest.raises(LedgerNotFound):
        reserve(file_ledger, "b", 1)
    path.parent.mkdir()
    Ledger.create(path, cap=100).close()
    with pytest.raises(LedgerNotFound, match="created anew"):
        file_ledger.exposure()


@pytest.mark.parametrize("replaced", [False, True])
def test_a_live_handle_acknowledges_nothing_into_a_log_that_was_removed(path, file_ledger, replaced):
    reserve(file_ledger, "a")
    log = Path(f"{path}-wal")
    log.unlink()
    if replaced:
        log.touch()
    with pytest.raises(StoreError, match="removed while in use"):
        reserve(file_ledger, "b", 1)
    assert (reserve(file_ledger, "b", 1), file_ledger.exposure()) == ("reserved", 61)


def test_a_live_handle_raises_when_the_ledger_goes_back_in_time(path, file_ledger):
    reserve(file_ledger, "a")
    run_sql(path, "DELETE FROM calls")
    with pytest.raises(LedgerNotFound, match="lost its calls"):
        reserve(file_ledger, "a")
    run_sql(path, "UPDATE wallets SET call_count = 0, exposure = '0'")
    with pytest.raises(LedgerNotFound, match="earlier state"):
        file_ledger.exposure()


def test_a_lock_timeout_raises_and_the_handle_goes_on(path, file_ledger):
    with Ledger.open(path, timeout_s=0.05) as impatient, closing(apsw.Connection(str(path))) as rival:
        rival.execute("BEGIN IMMEDIATE")
        with pytest.raises(LockTimeout):
            reserve(impatient, "a")
        assert impatient.exposure() == 0
        rival.execute("ROLLBACK")
        assert reserve(impatient, "a") == "reserved"


def test_calls_that_change_nothing_write_nothing(path, file_ledger):
    dispatch(file_ledger, "a")
    log = Path(f"{path}-wal")
    before = log.read_bytes()
    Ledger.create(path, cap=100).close()
    answers = [reserve(file_ledger, "a"), reserve(file_ledger, "b"), file_ledger.cancel("a")]
    assert (answers, log.read_bytes()) == (["existing", "budget_exceeded", "dispatched"], before)


def test_sums_beyond_64_bits_stay_exact(path, file_ledger):
    dispatch(file_ledger, "a")
    run_sql(path, f"UPDATE wallets SET exposure = '{2**63}'")
    file_ledger.reconcile("a", 61, "e")
    assert file_ledger.exposure() == 2**63 + 1


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE wallets SET exposure = '1'", "exposure: the ledger says 1, its rows give 60"),
        ("UPDATE wallets SET cap = 500", "cap: the ledger says 500, its rows give 100"),
        ("UPDATE wallets SET frozen = 1", "frozen: the ledger says True"),
        ("UPDATE wallets SET call_count = 2", "number of calls"),
        ("UPDATE calls SET intent = replace(intent, 'search', 'other')", "SHA-256"),
        ("UPDATE calls SET maximum = 6", "the maximum 6 is not the intent's"),
        ("UPDATE calls SET state = 'reserved'", "the claim does not fit"),
        ("UPDATE calls SET state = 'settled'", "the bill does not fit"),
    ],
)
def test_check_finds_damage(path, file_ledger, damage, problem):
    dispatch(file_ledger, "a")
    run_sql(path, damage)
    assert problem in file_ledger.check()[0]


def test_the_plain_ledger_loads_nothing_heavy_and_starts_no_thread(path):
    source = """
        import sys, threading
        from budget import Ledger
        Ledger.create(sys.argv[1], cap=1).reserve("a", "t", {}, 1, "q")
        heavy = {"asyncio", "dataclasses", "inspect", "logging", "psycopg", "redis", "rich", "harness"}
        print(heavy & set(sys.modules), threading.active_count())
    """
    assert python(source, path) == "set() 1\n"


def test_a_repeat_is_acknowledged_only_once_the_log_is_synced(path, file_ledger, monkeypatch):
    dispatch(file_ledger, "a")
    file_ledger.reconcile("a", 20, "e")
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    with Ledger.open(path) as ledger:
        assert (ledger.exposure(), reserve(ledger, "b", 99), synced) == (20, "budget_exceeded", [])
        assert [ledger.reconcile("a", 20, "e") for _ in range(2)] == ["replayed"] * 2
    Ledger.create(path, cap=100).close()
    assert synced == [os.stat(f"{path}-wal").st_ino] * 2
