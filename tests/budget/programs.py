"""Server programs that tests set up in their own way."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit


def wait_until(is_true, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not is_true():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, folder, ready_text, user=None, stop_signal=signal.SIGKILL):
    assert shutil.which(command[0]), f"{command[0]} is not on PATH: run the tests with `make test`"
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, user=user) as process,
    ):
        try:
            wait_until(lambda: ready_text in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.send_signal(stop_signal)


@contextmanager
def pgbouncer(url, folder, pool_size):
    """The URL of a pooler in transaction mode, in front of this database."""
    server, port = urlsplit(url), free_port()
    (folder / "pgbouncer.ini").write_text(
        "[databases]\n"
        f"pooled = host={server.hostname} port={server.port} dbname={server.path[1:]} "
        f"user={server.username} password={server.password}\n"
        "[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
    )
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
    with running(["pgbouncer", *as_user, "pgbouncer.ini"], folder, "process up"):
        yield f"postgresql://{server.username}@127.0.0.1:{port}/pooled?sslmode=disable"


@contextmanager
def postgresql_cluster(programs):
    """A new cluster's folder, its URL, and a function that serves it for the length of a `with`."""
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if user:
            shutil.chown(folder, user)
        initdb = [programs / "initdb", "data", "--username=me", "--auth=trust", "--no-sync", "--no-locale"]
        subprocess.run(initdb, cwd=folder, user=user, check=True, capture_output=True)

        def serve(*options):
            command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
            return running([*command, *options], folder, "ready to accept", user, signal.SIGINT)

        yield folder / "data", f"postgresql://me@127.0.0.1:{port}/postgres", serve


@contextmanager
def redis_server(folder, *options):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    with running([*command, "--appendfsync", "always"], folder, "Ready to accept"):
        yield f"redis://127.0.0.1:{port}/0"
