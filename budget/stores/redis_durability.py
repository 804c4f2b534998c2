"""Whether a Redis server keeps every write that it has acknowledged."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import redis

DURABLE_SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}
_REWRITE_SETTINGS = ("auto-aof-rewrite-percentage", "auto-aof-rewrite-min-size")
_WAIT_FOR_SYNC_MS = 200
_WRITE_AND_UNDO = "redis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])"

Command = Callable[..., Any]


def mends(command: Command) -> list[str]:
    """What the server's operator must do; nothing if it is durable."""
    try:
        reply = command("CONFIG", "GET", *DURABLE_SETTINGS, *_REWRITE_SETTINGS)
        is_resp2 = isinstance(reply, list)  # the URL may ask for the other protocol
        settings = dict(zip(reply[::2], reply[1::2], strict=True)) if is_resp2 else reply
        state = _info(command, "persistence", "replication")
    except redis.ResponseError:
        return ["allow CONFIG GET and INFO on Redis 7 or newer, so that its settings can be read"]
    found = [f"set {name} {value}" for name, value in DURABLE_SETTINGS.items() if settings.get(name) != value]
    if state.get("role") != "master":
        found.append("connect to the primary, as this is a replica")
    is_rewriting = "1" in (state.get("aof_rewrite_in_progress"), state.get("aof_rewrite_scheduled"))
    if not found and is_rewriting and not _has_a_complete_file(command, settings):
        found.append("wait until its first append-only file is written (aof_rewrite_in_progress:0 in INFO)")
    return found


def _has_a_complete_file(command: Command, settings: Mapping[str, str]) -> bool:
    """After `CONFIG SET appendonly yes` nothing is durable until the first rewrite ends."""
    try:
        command("EVAL", _WRITE_AND_UNDO, 1, "budget:probe")  # WAITAOF answers for this connection's writes
        return bool(command("WAITAOF", 1, 0, _WAIT_FOR_SYNC_MS)[0])
    except redis.ResponseError:  # before Redis 7.2 all rewrites look alike, so find what started this one
        state = _info(command, "persistence", "commandstats")
    if "cmdstat_config|set" not in state and "cmdstat_config|resetstat" not in state:
        return True
    asked = re.match(r"calls=(\d+).*failed_calls=(\d+)", state.get("cmdstat_bgrewriteaof", ""))
    times_asked = int(asked[1]) - int(asked[2]) if asked else 0
    base_bytes, size_bytes = int(state["aof_base_size"]), int(state["aof_current_size"])
    if not base_bytes:  # no rewrite has ended yet
        return state["aof_rewrite_in_progress"] == "1" and times_asked >= int(state["aof_rewrites"])
    percentage, least_bytes = (int(settings[name]) for name in _REWRITE_SETTINGS)
    has_grown = percentage > 0 and size_bytes >= max(least_bytes, base_bytes * (100 + percentage) // 100)
    return has_grown or times_asked > 0


def _info(command: Command, *sections: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^([\w|]+):(\S*)", command("INFO", *sections)))
