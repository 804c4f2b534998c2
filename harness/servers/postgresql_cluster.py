"""Find PostgreSQL's programs, and say how a new cluster is set up."""

import base64
import hashlib
import hmac
import os
import pwd
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.errors import Inconclusive
from harness.servers.server import HOST, open_to_others
from harness.servers.waiting import TIMEOUT_S

ADMIN = "harness"
TARGET = "target"
DATABASE = "postgres"
DEBIAN_VERSIONS = Path("/usr/lib/postgresql")
INITDB_OPTIONS = ["--auth=password", "--encoding=UTF8", "--no-locale", "--no-sync", "--wal-segsize=1"]

SETTINGS = f"""
listen_addresses = '{HOST}'
unix_socket_directories = ''
max_connections = 100
shared_buffers = 32MB
dynamic_shared_memory_type = mmap  # in our folder, so that a kill leaves nothing in /dev/shm
fsync = on
synchronous_commit = on
full_page_writes = on
jit = off
log_min_messages = log

# Only the WAL writer may write in the background, so pausing it is enough to lose unsynced commits.
autovacuum = off
bgwriter_lru_maxpages = 0
checkpoint_timeout = 1d
wal_buffers = 4MB
"""


def program_folders() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(["pg_config", "--bindir"], capture_output=True, check=True, timeout=TIMEOUT_S)
        yield Path(os.fsdecode(answer.stdout.strip()))
    yield from sorted(DEBIAN_VERSIONS.glob("*/bin"), reverse=True)


def find_programs() -> Path:
    for folder in program_folders():
        if (folder / "initdb").exists() and (folder / "postgres").exists():
            return folder
    raise Inconclusive(
        "PostgreSQL is not installed. Run `apt-get install postgresql` or `brew install postgresql`, "
        "or put the folder that holds initdb on PATH."
    )


def unprivileged_owner(programs: Path) -> tuple[int, int] | None:
    """The user and group to run as, because PostgreSQL refuses root. None when we are not root."""
    if os.geteuid() != 0:
        return None
    if not open_to_others(programs):
        raise Inconclusive(
            f"PostgreSQL does not run as root, and no other user can reach {programs}. "
            "Run as another user, or install it for everyone: apt-get install postgresql"
        )
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            user = pwd.getpwnam(name)
            return user.pw_uid, user.pw_gid
    raise Inconclusive("PostgreSQL does not run as root. Run as another user, or add a user named postgres.")


def password_verifier(password: str) -> str:
    """A SCRAM secret (RFC 5803) of one round. A random password needs no stretching, so logins are cheap."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    encoded = (base64.b64encode(part).decode() for part in (salt, stored_key, server_key))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*encoded)
