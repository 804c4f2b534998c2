"""Runs the command as a user does, and holds every run to leaving nothing behind."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
ZOO = ROOT / "zoo" / "targets"
COMMAND = [sys.executable, "-m", "harness"]


def zoo(member):
    return f"{ZOO}/{member}"


def adapter(folder, source, name="guard.py"):
    """Write an adapter that may import the zoo's members."""
    path = folder / name
    path.write_text(f"import sys\nsys.path.append({str(ZOO)!r})\n{textwrap.dedent(source)}")
    return str(path)


def started_with(scratch):
    """The live processes that descend from a command which had this temporary folder."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("HARNESS_TEST_RUN") == scratch:
                found.append(process)
    return found


@contextlib.contextmanager
def watched_environment():
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)  # as root, PostgreSQL runs as another user
        yield {**os.environ, "TMPDIR": scratch, "HARNESS_TEST_RUN": scratch}
        assert [process.cmdline() for process in started_with(scratch)] == []
        assert os.listdir(scratch) == []


def harness(*arguments, cwd, command=COMMAND):
    with watched_environment() as environment:
        ended = subprocess.run(
            [*command, *map(str, arguments)],
            cwd=cwd,
            env=environment,
            capture_output=True,
            text=True,
            timeout=220,
        )
    assert "Traceback" not in ended.stderr, ended.stderr
    return ended


def verify(target, checks, *options, cwd):
    """The exit status, the JSON report's checks, and what was printed."""
    ended = harness(
        "verify", target, "--only", checks, "--json", "report.json", "--jobs", 1, *options, cwd=cwd
    )
    assert (cwd / "report.json").exists(), ended.stderr
    return ended.returncode, json.loads((cwd / "report.json").read_text())["checks"], ended.stdout
