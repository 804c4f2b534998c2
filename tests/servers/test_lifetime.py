"""A server is private while it runs, and leaves nothing behind however its starter ends."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from harness import servers
from harness.errors import Inconclusive
from harness.servers.waiting import wait_until
from tests.servers.processes import is_running

KINDS = ["postgresql", "redis"]

STARTER = """
import os, signal, sys, threading
from harness import servers

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
server = servers.start(sys.argv[1])
server.hold_background_writes()
signal.signal(signal.SIGINT, signal.SIG_IGN)
print(threading.active_count(), flush=True)
for line in sys.stdin:
    if line == "close\\n":
        server.close()
    print(server.fresh_url() if line != "close\\n" else "closed", flush=True)
"""


@pytest.fixture
def launch():
    starters = []

    def launch(kind):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        starters.append(
            psutil.Popen([sys.executable, "-c", STARTER, kind], text=True, process_group=0, **pipes)
        )
        return starters[-1]

    yield launch
    for starter in starters:
        starter.communicate(timeout=30)


def tell(starter, line):
    print(line, file=starter.stdin, flush=True)
    return starter.stdout.readline().strip()


def server_folder(starter):
    """The server's folder, once a program runs in it."""
    for program in starter.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            folder = Path(program.cwd())
            for candidate in (folder, folder.parent):
                if candidate.name.startswith("budget-harness-server-"):
                    return candidate
    return None


def assert_all_goes(processes, folder):
    wait_until(lambda: not any(is_running(process.pid) for process in processes), "the processes to end")
    assert not folder.exists()


@pytest.mark.parametrize("kind", KINDS)
def test_a_server_is_private_and_lasts_until_close(launch, kind):
    starter = launch(kind)
    assert starter.stdout.readline() == "1\n", "a process that forks must have one thread"
    os.killpg(starter.pid, signal.SIGINT)  # what a terminal does on Ctrl-C
    password = urlsplit(tell(starter, "url")).password
    processes, folder = starter.children(recursive=True), server_folder(starter)
    assert folder.stat().st_mode & 0o077 == 0
    assert len(password) >= 32
    assert not any(password in " ".join(process.cmdline()) for process in processes)
    sockets = processes[0].net_connections("all")
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert tell(starter, "close") == "closed"
    assert not any(is_running(process.pid) for process in processes)
    assert not folder.exists()


@pytest.mark.parametrize("kind", KINDS)
def test_no_process_outlives_a_killed_starter(launch, kind):
    starter = launch(kind)
    starter.stdout.readline()
    processes, folder = starter.children(recursive=True), server_folder(starter)
    starter.kill()
    wait_until(lambda: not any(is_running(process.pid) for process in processes), "the processes to end")
    shutil.rmtree(folder)


def test_nothing_outlives_an_interrupted_start(launch):
    starter = launch("postgresql")
    folder = wait_until(lambda: server_folder(starter), "initdb to start")
    processes = starter.children(recursive=True)
    starter.send_signal(signal.SIGINT)
    starter.wait(30)
    assert_all_goes(processes, folder)


def test_importing_the_package_loads_no_driver():
    code = "import sys, harness.servers; print(sorted({'psycopg', 'redis', 'psutil'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_program_says_how_to_install_it(kind, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("harness.servers.postgresql_cluster.DEBIAN_VERSIONS", tmp_path)
    with pytest.raises(Inconclusive, match=f"apt-get install {kind}"):
        servers.start(kind)


@pytest.mark.parametrize(("kind", "driver"), [("postgresql", "psycopg"), ("redis", "redis")])
def test_a_missing_driver_says_how_to_install_it(kind, driver, monkeypatch):
    monkeypatch.delitem(sys.modules, f"harness.servers.{kind}", raising=False)
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(Inconclusive, match=f"pip install '{driver}"):
        servers.start(kind)


def test_a_server_that_fails_to_start_is_quoted(monkeypatch, tmp_path):
    program = tmp_path / "redis-server"
    program.write_text("#!/bin/sh\necho out of memory; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(Inconclusive, match="out of memory"):
        servers.start("redis")
    assert list(tmp_path.iterdir()) == [program]
