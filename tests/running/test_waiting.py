"""`stuck` means that no fair schedule finishes."""

import pytest

from tests.cli import adapter, verify, zoo

TWO_RESERVES = ("--workload", "reserve/reserve over the cap")
TWO_LOCKS = """
    import contextlib, fcntl, os, time
    from counters import FlockCounter
    class Target(FlockCounter):
        def reserve(self, op, amount):
            names = ["x", "y"][:: 1 if op == "a" else -1]
            first, second = (os.open(f"{{self.store}}/{{name}}", os.O_CREAT) for name in names)
            while True:
                fcntl.flock(first, fcntl.LOCK_EX)
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                {}
            admitted = super().reserve(op, amount)
            os.close(first), os.close(second)
            return admitted
"""


def test_two_busy_handlers_on_thread_pools_are_not_stuck(tmp_path):
    status, _, shown = verify(zoo("guards_sqlite.py:OnAThreadPool"), "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 0, shown


@pytest.mark.parametrize("pause", ["time.sleep(0.01)", "pass"])
def test_two_loops_that_give_way_are_not_moved_in_lockstep(pause, tmp_path):
    target = adapter(tmp_path, TWO_LOCKS.format(f"fcntl.flock(first, fcntl.LOCK_UN); {pause}"))
    status, _, shown = verify(target, "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 0, shown


def test_two_loops_that_never_give_way_are_stuck_in_a_short_timeline(tmp_path):
    target = adapter(tmp_path, TWO_LOCKS.format("time.sleep(0.01)"))
    status, checks, _ = verify(target, "race", "--call-timeout", 2, *TWO_RESERVES, cwd=tmp_path)
    [finding] = checks["race"]["violations"]
    assert (status, finding["kind"]) == (1, "stuck")
    assert len(finding["timeline"]) < 30


def test_a_heartbeat_does_not_starve_a_call_that_sleeps(tmp_path):
    source = """
        import os, threading, time
        from counters import FlockCounter
        class Target(FlockCounter):
            def beat(self, stop):
                while not stop: os.utime(self.store), time.sleep(0.05)
            def reserve(self, op, amount):
                threading.Thread(target=self.beat, args=[stop := []]).start()
                time.sleep(0.001), stop.append(True)
                return super().reserve(op, amount)
    """
    status, _, shown = verify(adapter(tmp_path, source), "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 0, shown


def test_a_rival_may_come_between_sections_that_look_like_a_retry(tmp_path):
    source = """
        import fcntl, os
        class Target:
            def __init__(self, store, cap):
                self.cap, self.path = cap, f"{store}/total"
                self.fd = os.open(self.path, os.O_CREAT | os.O_RDWR)
            def add(self, amount, cap):
                lock = os.open(self.path, os.O_RDONLY)
                fcntl.flock(lock, fcntl.LOCK_EX)
                total = int(os.pread(self.fd, 9, 0) or 0) + amount
                if amount and total <= cap: os.pwrite(self.fd, b"%9d" % total, 0)
                os.close(lock)
                return total
            def exposure(self): return self.add(0, 0)
            def reserve(self, op, amount):
                if op != "a": return self.add(amount, self.cap) <= self.cap
                fits = all(self.exposure() + amount <= self.cap for _ in range(3))
                return fits and self.add(amount, 999) > 0
    """
    _, checks, _ = verify(adapter(tmp_path, source), "race", "-x", *TWO_RESERVES, cwd=tmp_path)
    assert [finding["kind"] for finding in checks["race"]["violations"]] == ["overspend"]


def test_a_slow_call_gets_the_whole_call_timeout(tmp_path):
    source = """
        import datetime, os, time
        from counters import FlockCounter
        class Target(FlockCounter):
            def reserve(self, op, amount):
                until = datetime.datetime.now() + datetime.timedelta(seconds=1.5)
                while datetime.datetime.now() < until:
                    os.stat(self.store), time.sleep(0.01)
                return super().reserve(op, amount)
    """
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/slow.toml").write_text(
        'kind = "guard"\nsteps = [{ together = [{ call = "reserve", op = "a", amount = 6 }], schedule = [] }]'
    )
    (tmp_path / "mine/results.json").write_text('{"slow": {"outcomes": {"admitted": 1}, "exposure": 6}}')
    status, _, shown = verify(adapter(tmp_path, source), "scenarios", "--scenarios", "mine", cwd=tmp_path)
    assert status == 0, shown
