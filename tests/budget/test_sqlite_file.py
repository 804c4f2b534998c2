"""A ledger's file among other tools: readers, copies, links, mounts and other users."""

import os
import shutil
import stat
import subprocess
import sys

import pytest

from budget import Ledger, LedgerError, LedgerNotFound
from tests.budget.steps import python, reserve

# Each runs in a process that has a handle, and makes it lose SQLite's locks.
READERS = {
    "sqlite3": "with closing(sqlite3.connect(path)) as db: db.execute('SELECT * FROM calls').fetchall()",
    "copytree": "shutil.copytree(os.path.dirname(path), os.path.dirname(path) + '-copy', dirs_exist_ok=True)",
}
START = """
import os, shutil, sqlite3, subprocess, sys
from contextlib import closing
from budget import Ledger
from tests.budget.steps import reserve
path = sys.argv[1]
def elsewhere(source):
    start = "import sys; from budget import *; from tests.budget.steps import *; path = sys.argv[1]; "
    return subprocess.run([sys.executable, "-c", start + source, path], capture_output=True, text=True)
def read():
    {reader}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "ledger").mkdir()
    return tmp_path / "ledger" / "budget.db"


@pytest.mark.parametrize("reader", READERS)
def test_reading_the_file_beside_a_handle_loses_nothing(path, reader):
    source = """
ledger = Ledger.create(path, cap=100)
reserve(ledger, "a", 1)
read()
elsewhere("ledger = Ledger.open(path); reserve(ledger, 'b', 2); ledger.close()").check_returncode()
reserve(ledger, "c", 4)
read()
reserve(ledger, "d", 8)
os._exit(0)
"""
    python(START.format(reader=READERS[reader]) + source, path)
    with Ledger.open(path) as ledger:
        assert (ledger.exposure(), ledger.check()) == (15, [])


def test_a_copy_in_the_middle_of_a_step_lets_no_other_writer_in(path):
    source = """
def hook(point):
    if point == "reserve_before_commit":
        read()
        rival = elsewhere("print(reserve(Ledger.open(path, timeout_s=0.1), 'b', 60))")
        print(rival.stdout or "LockTimeout" in rival.stderr)
print(reserve(Ledger.create(path, cap=100, commit_hook=hook), "a", 60))
"""
    assert python(START.format(reader=READERS["copytree"]) + source, path) == "True\nreserved\n"


def test_a_reader_that_outlives_the_handle_removes_nobodys_log(path):
    source = """
with Ledger.create(path, cap=100) as ledger:
    reserve(ledger, "a", 1)
    (reader := sqlite3.connect(path)).execute("SELECT * FROM calls").fetchall()
elsewhere("import os; ledger = Ledger.open(path); reserve(ledger, 'b', 2); os._exit(0)").check_returncode()
reader.close()
with Ledger.open(path) as ledger:
    print(ledger.exposure())
print(os.listdir(os.path.dirname(path)))
"""
    assert python(START.format(reader="pass") + source, path) == "3\n['budget.db']\n"


def test_a_thread_may_read_while_handles_open_and_close(path):
    source = """
import contextlib, threading
def keep_reading():
    while not done.is_set():
        with contextlib.suppress(sqlite3.Error):  # what it sees of a moving file is its own affair
            read()
Ledger.create(path, cap=1000).close()
done = threading.Event()
threading.Thread(target=keep_reading, daemon=True).start()
for op in range(200):
    with Ledger.open(path) as ledger:
        assert reserve(ledger, str(op), 1)
done.set()
"""
    python(START.format(reader=READERS["sqlite3"]) + source, path)
    with Ledger.open(path) as ledger:
        assert (ledger.exposure(), ledger.check()) == (200, [])


def test_handles_that_come_and_go_leave_no_descriptors_behind(path, file_ledger):
    Ledger.open(path).close()
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(20):
        Ledger.open(path).exposure()  # never closed
    assert len(os.listdir("/proc/self/fd")) == before


def copy_alone(path):
    copy = path.parent.parent / "copy.db"
    subprocess.run(["cp", path, copy], check=True)
    return copy


def test_a_copy_of_the_file_alone_is_whole_or_refused_at_every_moment(path):
    refusals = 0
    with Ledger.create(path, cap=10**6) as ledger:
        for count in range(1, 41):  # large intents fill the log several times over
            ledger.reserve(str(count), "t", {"q": "x" * 60_000}, 1, "q")
            try:
                with Ledger.create(copy_alone(path), cap=10**6) as copy:
                    assert copy.exposure() == count
            except LedgerNotFound as error:
                assert "without its -wal file" in str(error) and "VACUUM INTO" in str(error)
                refusals += 1
    assert 30 < refusals < 40
    with Ledger.open(copy_alone(path)) as copy:
        assert copy.exposure() == 40


@pytest.fixture
def crashed(path):
    Ledger.create(path, cap=100).close()
    source = """
        import os, sys
        from budget import Ledger
        ledger = Ledger.open(sys.argv[1])
        ledger.reserve("a", "t", {}, 60, "q")
        os._exit(0)
    """
    python(source, path)
    return path


def run_other_sqlite(path, statement):
    python(
        "import sqlite3, sys; (c := sqlite3.connect(sys.argv[1])).execute(sys.argv[2]); c.close()",
        path,
        statement,
    )


@pytest.mark.parametrize("statement", [None, "SELECT count(*) FROM calls", "PRAGMA journal_mode = DELETE"])
def test_after_a_crash_a_copy_is_refused_and_the_ledger_opens_whatever_opened_it_first(crashed, statement):
    with pytest.raises(LedgerNotFound, match="-wal"):
        Ledger.open(copy_alone(crashed))
    if statement:
        run_other_sqlite(crashed, statement)
    with Ledger.open(crashed) as ledger:
        assert ledger.exposure() == 60


def test_the_ways_out_for_a_file_without_its_log_work(crashed, tmp_path):
    shutil.copytree(crashed.parent, tmp_path / "folder")
    run_other_sqlite(copy_alone(crashed), f"VACUUM INTO '{tmp_path}/loss.db'")
    run_other_sqlite(crashed, f"VACUUM INTO '{tmp_path}/backup.db'")
    for name, exposure in [("folder/budget.db", 60), ("backup.db", 60), ("loss.db", 0)]:
        with Ledger.open(tmp_path / name) as ledger:
            assert ledger.exposure() == exposure


def test_a_hard_link_is_refused_and_a_symbolic_one_works(path, file_ledger, tmp_path):
    reserve(file_ledger, "a")
    os.link(path, tmp_path / "hard.db")
    os.symlink(path, tmp_path / "symbolic.db")
    with pytest.raises(LedgerError, match=r"hard link.*remove"):
        Ledger.create(tmp_path / "hard.db", cap=100)
    with Ledger.open(tmp_path / "symbolic.db") as ledger:
        assert ledger.exposure() == 60


def test_a_bind_mount_of_the_one_file_is_refused(path, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    Ledger.create(path, cap=100).close()
    (mounted := tmp_path / "in a container.db").touch()
    script = 'mount --bind "$1" "$2" && "$3" -m budget status "$2"'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", path, mounted, sys.executable]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "mount its whole folder" in done.stderr) == (3, True)


def test_new_files_are_private_and_a_mode_that_was_chosen_stays(path):
    def modes():
        with Ledger.create(path, cap=100):
            return [stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()]

    umask = os.umask(0)
    try:
        assert modes() == [0o600] * 3
        path.chmod(0o660)
        assert modes() == [0o660] * 3
    finally:
        os.umask(umask)


def test_opening_looks_at_no_file_twice_and_a_refusal_syncs_nothing(path):
    source = """
        import os, sys
        from budget import Ledger
        from tests.budget.steps import reserve
        with Ledger.create(sys.argv[1], cap=100) as ledger:
            reserve(ledger, "a")
        looks, stat = [], os.stat
        os.stat = lambda path: looks.append(os.path.basename(path)) or stat(path)
        os.fsync = lambda descriptor: print("sync")
        with Ledger.open(sys.argv[1]) as ledger:
            print(looks[:], ledger.call("a")["state"], reserve(ledger, "b"))
    """
    assert python(source, path) == "['budget.db-journal', 'budget.db-wal'] reserved budget_exceeded\n"
