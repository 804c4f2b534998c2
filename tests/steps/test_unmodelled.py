"""What no source of steps models is named at once, and is never a pass."""

import pytest

from tests.cli import adapter, verify, zoo

TWO_RESERVES = ("--workload", "reserve/reserve over the cap")
BESIDE_A_RESERVE = """
    import ctypes, mmap, os, pathlib
    from counters import FlockCounter
    HERE = pathlib.Path(__file__).parent
    class Target(FlockCounter):
        def reserve(self, op, amount):
            {}
            return super().reserve(op, amount)
"""


@pytest.mark.parametrize(
    ("member", "named"),
    [
        ("guard_own_servers.py:UnixSocketServer", "a server of its own"),
        ("guard_own_servers.py:UdpServer", "a server of its own"),
        ("guard_hidden_state.py:ExtendedAttribute", "extended attributes"),
        ("guard_hidden_state.py:MappedFileNamedShm", "counter-shm through shared memory"),
        ("guard_ipc_locks.py:NamedPipe", "named pipe"),
        ("guard_ipc_locks.py:SystemVSemaphore", "System V IPC"),
        ("guard_ipc_locks.py:PosixMessageQueue", "POSIX message queue"),
    ],
)
def test_the_first_sign_ends_the_check(member, named, tmp_path):
    status, checks, _ = verify(zoo(member), "race", cwd=tmp_path)
    assert (status, checks["race"]["runs"]) == (3, 0)
    assert named in checks["race"]["reason"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("ctypes.CDLL(None).inotify_init1(0)", "the system call inotify_init1"),
        ("ctypes.CDLL(None).syscall(1000)", "the system call number 1000"),
        ("mmap.mmap(os.open(HERE / 'memory', os.O_RDWR), 1)", "memory, outside its store"),
        ("(HERE / 'lock').mkdir(exist_ok=True); (HERE / 'lock').rmdir()", "makes and removes"),
    ],
)
def test_an_effect_that_is_not_known_to_be_harmless_is_named(line, named, tmp_path):
    (tmp_path / "memory").write_bytes(b"0")
    status, checks, _ = verify(adapter(tmp_path, BESIDE_A_RESERVE.format(line)), "race", cwd=tmp_path)
    assert status == 3
    assert named in checks["race"]["reason"]


@pytest.mark.parametrize(
    "line",
    [
        "print(op, file=open(HERE / 'log', 'a'), flush=True)",
        "(HERE / 'memory').read_bytes()",
        "(HERE / op).write_text(op); (HERE / op).replace(HERE / 'memory')",
    ],
)
def test_a_log_and_a_setting_outside_the_store_are_harmless(line, tmp_path):
    (tmp_path / "memory").write_bytes(b"0")
    target = adapter(tmp_path, BESIDE_A_RESERVE.format(line))
    assert verify(target, "race", *TWO_RESERVES, cwd=tmp_path)[0] == 0


def test_state_in_the_size_of_a_log_is_no_pass(tmp_path):
    source = """
        import os, pathlib
        class Target:
            def __init__(self, store, cap):
                self.cap, self.log = cap, pathlib.Path(store, "log")
                self.tally = pathlib.Path(__file__).with_name(os.path.basename(store))
                self.tally.touch()
            def exposure(self): return self.tally.stat().st_size
            def reserve(self, op, amount):
                if fits := self.exposure() + amount <= self.cap:
                    with open(self.tally, "a") as file: file.write("x" * amount)
                    self.log.write_text(op)
                return fits
    """
    status, checks, _ = verify(adapter(tmp_path, source), "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 3
    assert "shows on a new one" in checks["race"]["reason"]


def test_one_planned_run_that_cannot_be_made_is_no_pass(tmp_path):
    source = """
        import pathlib
        from counters import FlockCounter
        MARK = pathlib.Path(__file__).with_name("mark")
        class Target(FlockCounter):
            def reserve(self, op, amount):
                if op == "a" and not MARK.exists():  # only the very first run makes these steps
                    MARK.touch()
                    for _ in range(9): pathlib.Path(self.store, "log").write_text(op)
                if op == "b":
                    pathlib.Path(self.store, "log").write_text(op)
                return super().reserve(op, amount)
    """
    status, checks, _ = verify(adapter(tmp_path, source), "race", *TWO_RESERVES, cwd=tmp_path)
    assert status == 3
    assert "steps vary" in checks["race"]["reason"]
