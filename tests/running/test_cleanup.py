import signal
import subprocess
import time

import psutil
import pytest

from tests.cli import COMMAND, adapter, harness, started_with, watched_environment

HANGS_WITH_A_DAEMON = """
    import pathlib, signal, subprocess, time
    class Target:
        store = {store!r}
        def __init__(self, store, cap):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            subprocess.run("sleep 600 &", shell=True, start_new_session=True)
        def reserve(self, op, amount):
            pathlib.Path({flag!r}).touch()
            time.sleep(600)
        def exposure(self):
            return 0
"""


def await_condition(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("store", "how"),
    [
        ("directory", signal.SIGINT),
        ("directory", signal.SIGTERM),
        ("directory", signal.SIGKILL),
        ("postgresql", signal.SIGINT),
        ("redis", signal.SIGKILL),
    ],
)
def test_nothing_outlives_an_interrupted_run(store, how, tmp_path):
    flag = tmp_path / "called"
    target = adapter(tmp_path, HANGS_WITH_A_DAEMON.format(store=store, flag=str(flag)))
    with watched_environment() as environment:
        scratch = environment["TMPDIR"]
        command = subprocess.Popen(
            [*COMMAND, "verify", target, "--only", "race", "--call-timeout", "100"],
            cwd=tmp_path,
            env=environment,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
        )
        await_condition(flag.exists)
        assert len(started_with(scratch)) > 4
        command.send_signal(how)
        assert command.wait(60) == (-how if how == signal.SIGKILL else 130)
        if how == signal.SIGKILL:  # the jobs notice, and clean up by themselves
            await_condition(lambda: not started_with(scratch))


def test_nothing_outlives_a_hung_target_that_started_a_daemon(tmp_path):
    target = adapter(tmp_path, HANGS_WITH_A_DAEMON.format(store="directory", flag=str(tmp_path / "called")))
    ended = harness("verify", target, "--only", "model", "--call-timeout", 1, cwd=tmp_path)
    assert ended.returncode == 1
    assert "stuck" in ended.stdout


def test_a_process_that_the_harness_did_not_start_is_left_alone(tmp_path):
    script = 'sleep 600 >/dev/null 2>&1 & echo $! > pid; exec "$@" check --only verified_zero_bill'
    subprocess.run(["sh", "-c", script, "sh", *COMMAND], cwd=tmp_path, check=True, timeout=60)
    bystander = psutil.Process(int((tmp_path / "pid").read_text()))
    try:
        assert bystander.status() == psutil.STATUS_SLEEPING
    finally:
        bystander.kill()
