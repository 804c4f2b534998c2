"""Server targets, whose requests are held by the proxy."""

import json
import sys

import pytest

from tests.cli import adapter, harness, verify, zoo

TWO_RESERVES = ("--workload", "reserve/reserve over the cap")
# Runs the command under a filter that refuses one system call, as a strict container does.
WITHOUT = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.EPERM), sys.argv[1])
rules.load()
os.execv(sys.executable, [sys.executable, "-m", "harness", *sys.argv[2:]])
"""
CORRECT = {
    "a connection for each call": """
        import psycopg
        from guards_postgresql import RowLock
        class Target(RowLock):
            def __init__(self, store, cap): self.url, self.cap = store, cap
            def reserve(self, op, amount):
                guard = RowLock(self.url, self.cap)
                with guard.connection: return guard.reserve(op, amount)
            def exposure(self): return RowLock(self.url, self.cap).exposure()
    """,
    "a pipeline, a prepared statement, an error and a copy": """
        import contextlib, psycopg
        from guards_postgresql import RowLock
        class Target(RowLock):
            def reserve(self, op, amount):
                with contextlib.suppress(psycopg.Error), self.connection.pipeline():
                    self.connection.execute("SELECT 1 / %s", (0,), prepare=True).fetchall()
                with self.connection.transaction():
                    if fits := self.total_for_admission() + amount <= self.cap:
                        with self.connection.cursor().copy("COPY holds FROM STDIN") as copy:
                            copy.write_row((op, amount))
                return fits
    """,
    "a lock that is waited for inside Redis": """
        import redis
        from guards_redis import GetThenIncrby
        class Target(GetThenIncrby):
            @staticmethod
            def create(store, cap):
                redis.Redis.from_url(store).pipeline().set("spent", 0).rpush("token", 1).execute()
            def add(self, amount, limit):
                self.client.blpop("token")
                added = super().add(amount, limit)
                self.client.rpush("token", 1)
                return added
    """,
    "a lock that is polled for": """
        from guards_redis import GetThenIncrby
        class Target(GetThenIncrby):
            def add(self, amount, limit):
                with self.client.lock("lock", sleep=0.01): return super().add(amount, limit)
    """,
}


@pytest.mark.parametrize("build", CORRECT)
def test_a_correct_guard_passes(build, tmp_path):
    status, _, shown = verify(adapter(tmp_path, CORRECT[build]), "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 0, shown


def test_a_timeline_shows_each_statement_whole(tmp_path):
    _, checks, _ = verify(zoo("guards_postgresql.py:NoLock"), "race", "-x", *TWO_RESERVES, cwd=tmp_path)
    timeline = checks["race"]["violations"][0]["timeline"]
    assert [moment["action"] for moment in timeline if moment["worker"] == "A"] == [
        "send BEGIN ISOLATION LEVEL READ COMMITTED",
        "send SELECT coalesce(sum(amount), 0) FROM holds",
        "send INSERT INTO holds VALUES ($1, $2) with a, 60",
        "send COMMIT",
    ]


def test_a_login_shows_no_password(tmp_path):
    source = """
        from guards_redis import GetThenIncrby
        class Target(GetThenIncrby):
            def __init__(self, store, cap):
                super().__init__(store, cap)
                with open(__file__ + ".url", "w") as file: file.write(store)
    """
    status, checks, shown = verify(adapter(tmp_path, source), "race", "-x", *TWO_RESERVES, cwd=tmp_path)
    password = (tmp_path / "guard.py.url").read_text().split(":")[2].partition("@")[0]
    assert (status, len(password)) == (1, 32)
    assert "GET spent" in shown
    assert password not in shown + json.dumps(checks)


@pytest.mark.parametrize(
    ("refused", "member", "check"),
    [
        ("pidfd_getfd", "guards_redis.py:RepeatsAfterALostReply", "faults"),
        ("seccomp", "guards_redis.py:RepeatsAfterALostReply", "faults"),
        ("seccomp", "guards_redis.py:TurnsTheLogOff", "power"),
        ("seccomp", "guards_postgresql.py:RepeatableRead", "race"),
    ],
)
def test_a_fault_is_found_in_a_strict_container(refused, member, check, tmp_path):
    command = [sys.executable, "-c", WITHOUT, refused]
    ended = harness("verify", zoo(member), "--only", check, "-x", "--jobs", 1, cwd=tmp_path, command=command)
    assert ended.returncode == 1, ended.stdout
    assert ("files (unwatched" in ended.stdout) == (refused == "seccomp")


def test_a_pass_without_the_filter_says_that_files_went_unwatched(tmp_path):
    arguments = ("verify", zoo("guards_redis.py:LuaScript"), "--workload", "reserve, beside a live worker")
    ended = harness(*arguments, cwd=tmp_path, command=[sys.executable, "-c", WITHOUT, "seccomp"])
    assert ended.returncode == 0, ended.stdout
    assert "files (unwatched: no system-call filter here)" in ended.stdout.splitlines()[-1]
