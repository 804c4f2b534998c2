"""Workers must differ as real agents do, and no shortcut may hide a fault or make one up."""

import time

import pytest

from tests.cli import COMMAND, adapter, harness, verify

TWO_RESERVES = ("--workload", "reserve/reserve over the cap")
CORRECT = {
    "a connection opened at import": """
        import sqlite3
        db = sqlite3.connect("budget.db", timeout=30, isolation_level=None)
        db.execute("CREATE TABLE IF NOT EXISTS holds (amount)")
        class Target:
            def __init__(self, store, cap): self.cap = cap
            def exposure(self): return db.execute("SELECT total(amount) FROM holds").fetchall()[0][0]
            def reserve(self, op, amount):
                add = "INSERT INTO holds SELECT ?1 WHERE (SELECT total(amount) FROM holds) + ?1 <= ?2"
                return db.execute(add, (amount, self.cap)).rowcount == 1
    """,
    "a thread started at import": """
        from concurrent.futures import ThreadPoolExecutor
        from guards import FlockRename
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        class Target(FlockRename):
            def reserve(self, op, amount): return pool.submit(super().reserve, op, amount).result()
    """,
    "a path in the current folder, fixed at import": """
        import os
        from guards import FlockRename
        HERE = os.getcwd()
        class Target(FlockRename):
            def __init__(self, store, cap): super().__init__(HERE, cap)
    """,
    "state beside its store": """
        from guards import FlockRename
        class Target(FlockRename):
            def __init__(self, store, cap):
                super().__init__(store, cap)
                self.file, self.draft = self.folder.with_suffix(".json"), self.folder.with_suffix(".tmp")
    """,
    "a global that remembers ops": """
        from guards import FlockRename
        asked = set()
        class Target(FlockRename):
            def reserve(self, op, amount):
                is_new = op not in asked
                asked.add(op)
                return is_new and super().reserve(op, amount)
    """,
    "a memory of ops that the harness cannot see": """
        import os
        from guards import FlockRename
        class Target(FlockRename):
            def reserve(self, op, amount):
                is_new = "ASKED_" + op not in os.environ
                os.environ["ASKED_" + op] = "yes"
                return is_new and super().reserve(op, amount)
    """,
    "a store that cannot be copied": """
        import os, pathlib
        from guards import FlockRename
        class Target(FlockRename):
            @staticmethod
            def create(store, cap): pathlib.Path(store, "home").write_text(store[::-1])
            def __init__(self, store, cap):
                assert pathlib.Path(store, "home").read_text() == store[::-1]
                super().__init__(store, cap)
    """,
    "a retry loop that waits on a timer": """
        import contextlib, fcntl, threading
        from guards import FlockRename
        class Target(FlockRename):
            @contextlib.contextmanager
            def locked(self):
                with open(self.lock_file, "a") as file:
                    while True:
                        with contextlib.suppress(BlockingIOError):
                            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                            break
                        threading.Event().wait(0.0001)
                    yield
    """,
}
UNSEEN = {
    "outside its store": """
        import os
        from guards import FlockRename
        class Target(FlockRename):
            def __init__(self, store, cap):
                super().__init__(store, cap)
                name = os.path.basename(store)
                self.file = type(self.file)(__file__).with_name(name + ".json")
            def save(self, holds): self.file.write_text(__import__("json").dumps(holds))
    """,
    "a copy of the store lacks": """
        import pathlib
        TALLY = pathlib.Path(__file__).with_name("tally")
        class Target:
            @staticmethod
            def create(store, cap): TALLY.write_text("")
            def __init__(self, store, cap): self.cap, self.log = cap, pathlib.Path(store, "log")
            def exposure(self): return TALLY.stat().st_size
            def reserve(self, op, amount):
                self.log.write_text(op)
                if fits := self.exposure() + amount <= self.cap:
                    with open(TALLY, "a") as file: file.write("x" * amount)
                return fits
    """,
    "through shared memory": "from guard_lock_faults import SharedMemory as Target",
}


@pytest.mark.parametrize("build", CORRECT)
def test_a_correct_guard_raises_no_alarm(build, tmp_path):
    status, _, shown = verify(adapter(tmp_path, CORRECT[build]), "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 0, shown


@pytest.mark.parametrize("where", UNSEEN)
def test_state_that_the_harness_cannot_see_is_no_pass(where, tmp_path):
    status, checks, _ = verify(adapter(tmp_path, UNSEEN[where]), "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 3
    assert where in checks["race"]["reason"]


def test_a_race_in_a_processs_first_call_is_found(tmp_path):
    source = """
        import contextlib
        from guards import FlockRename
        class Target(FlockRename):
            warm = []
            def locked(self):
                return super().locked() if self.warm else contextlib.nullcontext()
            def reserve(self, op, amount):
                admitted = super().reserve(op, amount)
                self.warm.append(True)
                return admitted
    """
    _, checks, _ = verify(adapter(tmp_path, source), "race", "-x", *TWO_RESERVES, cwd=tmp_path)
    assert [finding["kind"] for finding in checks["race"]["violations"]] == ["overspend"]


def test_a_ledger_that_stores_pythons_hash_fails(tmp_path):
    source = """
        from ledgers import Wal
        class Target(Wal):
            def reserve(self, op, tool, *rest): return super().reserve(op, str(hash(tool)), *rest)
            def claim(self, op, tool, *rest): return super().claim(op, str(hash(tool)), *rest)
    """
    status, checks, _ = verify(adapter(tmp_path, source), "model", "--workload", "restarts", cwd=tmp_path)
    assert (status, checks["model"]["violations"][0]["reproduced"]) == (1, True)


@pytest.mark.parametrize(("recovery_s", "status"), [(31, 0), (0, 1)])
def test_a_lease_may_refuse_for_its_declared_recovery_time(recovery_s, status, tmp_path):
    source = f"""
        import contextlib, os, time
        from guards import FlockRename
        class Target(FlockRename):
            recovery_s = {recovery_s}
            @contextlib.contextmanager
            def locked(self):
                with contextlib.suppress(FileNotFoundError):
                    if time.time() - os.stat(self.lock_file).st_mtime > 30:
                        os.unlink(self.lock_file)
                open(self.lock_file, "x").close()
                yield
                os.unlink(self.lock_file)
    """
    assert (
        verify(adapter(tmp_path, source), "crash", "--workload", "reserve, alone", cwd=tmp_path)[0] == status
    )


def test_a_budget_per_hour_raises_no_alarm_just_before_the_hour(tmp_path):
    source = """
        import contextlib, fcntl, time
        from guards import RetryLoop
        class Target(RetryLoop):
            def load(self):
                self.file = self.folder / f"{time.localtime(time.time()).tm_hour}.json"
                return super().load()
            def acquire(self, file):
                while True:
                    with contextlib.suppress(BlockingIOError):
                        return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    time.sleep(0.01)
    """
    west_s = (int(time.time()) + 200) % 3600  # in this zone the hour changes 200 s from now
    command = ["env", f"TZ=ODD00:{west_s // 60:02}:{west_s % 60:02}", *COMMAND]
    arguments = ("verify", adapter(tmp_path, source), "--only", "race", *TWO_RESERVES, "--jobs", 1)
    ended = harness(*arguments, cwd=tmp_path, command=command)
    assert ended.returncode == 0, ended.stdout
