"""A ledger in Redis. A step is two round trips: load, then save if what was loaded still holds.

A budget is one hash, so it cannot lose some of its keys and go on with the rest, and it needs no lock that
a dead process could leave behind. Its fields: `format`, `terms`, `calls_per_minute`, `call_count`,
`exposure`, `call:<op>`, `evidence:<text>`, `turn:<number>` and `audit:<number>`.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from budget.errors import LedgerError, UnknownFormat
from budget.records import STATES, US_PER_S, AuditEntry, Call, Change, View, Wallet
from budget.stores import redis_scripts
from budget.stores.base import FORMAT_VERSION, Scan, Settings, pause_briefly
from budget.stores.server import ServerStore, to_json

DURABLE_SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}
_EXACT_IN_LUA = 10**15
# Naming the library costs a round trip at every connect. Newer releases have another switch for it.
_UNNAMED: dict[str, Any] = (
    {"driver_info": None} if hasattr(redis, "DriverInfo") else {"lib_name": None, "lib_version": None}
)


class RedisStore(ServerStore):
    driver_errors = (redis.RedisError, OSError, UnicodeError)

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        self._key = f"budget:{{{settings.name}}}"
        self._connection: Any = None
        self._loaded: dict[str, Any] = {}  # the step's fields as Redis gave them; False where missing

    def create(self, wallet: Wallet) -> None:
        fields = {"format": FORMAT_VERSION, **_terms(wallet), "call_count": 0, "exposure": 0}
        self._run(redis_scripts.CREATE, *(part for pair in fields.items() for part in map(str, pair)))

    def load(self, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        fields = [f"call:{op}" for op in ops] + [f"evidence:{text}" for text in evidence]
        reply = json.loads(self.read(lambda: self._run(redis_scripts.LOAD, to_json(fields))))
        wallet = self._wallet(*reply[:4])
        window_start, seconds, microseconds, *found = reply[4:]
        self._loaded = dict(zip(fields, found, strict=True), terms=reply[1])
        calls = {op: _call(json.loads(row)) for op, row in zip(ops, found, strict=False) if row}
        used_evidence = [text for text, op in zip(evidence, found[len(ops) :], strict=True) if op]
        now_us = int(seconds) * US_PER_S + int(microseconds)
        return View(wallet, now_us, int(window_start) if window_start else None, calls, used_evidence)

    def save(self, view: View, change: Change, before_commit: Callable[[], None]) -> bool:
        old, new, expect = view.wallet, change.wallet, self._loaded
        write = _terms(new) if change.audit else {}
        for entry in change.audit:
            write[f"audit:{entry.number}"] = to_json(entry)
        for call in change.calls:
            write[f"call:{call.op}"] = to_json((call.state, call.op, *call[2:]))
            if call.evidence is not None:
                write[f"evidence:{call.evidence}"] = call.op
            if call.turn is not None and call.op not in view.calls:
                expect[f"turn:{call.turn}"] = False
                write[f"turn:{call.turn}"] = str(call.reserved_at_us)
        step: dict[str, Any] = {"expect": expect, "write": write}
        if new.call_count != old.call_count:
            step["new_calls"] = str(new.call_count - old.call_count)
        if new.exposure != old.exposure:
            at_most = change.exposure_at_most
            step["exposure_at_most"] = _EXACT_IN_LUA if at_most is None else at_most
            step["exposure_delta"] = str(new.exposure - old.exposure)
            step["old_exposure"], step["new_exposure"] = str(old.exposure), str(new.exposure)
        before_commit()
        return bool(self._run(redis_scripts.SAVE, to_json(step)))

    def scan(self, states: Sequence[str]) -> Scan:
        wallet, rows = self._scan_pages(states) if states else (self.load((), (), to_write=False).wallet, [])
        fields = [f"audit:{number}" for number in range(1, wallet.audit_count + 1)]
        entries = self._command("HMGET", self._key, *fields) if fields else []  # they never change
        return Scan(wallet, [AuditEntry._make(json.loads(row)) for row in entries if row], _calls(rows))

    def release(self) -> None:
        """A load holds nothing."""

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.disconnect()

    def has_connected(self) -> bool:
        return self._connection is not None

    def is_hang_up(self, error: Exception) -> bool:
        return isinstance(error, redis.ConnectionError)

    def explain(self, error: Exception) -> LedgerError:
        if isinstance(error, redis.ResponseError) and "WRONGTYPE" in str(error):
            return UnknownFormat(f"the key {self._key} at {self.place} is not a budget ledger")
        return self.failed(error)

    def _scan_pages(self, states: Sequence[str]) -> tuple[Wallet, list[str]]:
        """All calls come in one atomic reading. A selection comes in pages, so that writers go on."""
        at_once = int(set(states) == set(STATES))
        wanted = to_json(dict.fromkeys(states, True))
        cursor, page, head = self.read(lambda: self._run(redis_scripts.SCAN, 0, at_once, wanted))
        pages = [page]
        while cursor != "0":
            cursor, page, head = self._run(redis_scripts.SCAN, cursor, at_once, wanted)
            pages.append(page)
        return self._wallet(*head), pages

    def _wallet(self, version: Any, terms: Any, call_count: Any, exposure: Any) -> Wallet:
        if version:
            self.require_format(int(version))
        if not (version and terms and call_count and exposure):
            raise self.not_found()
        return Wallet._make((*json.loads(terms), int(call_count), int(exposure)))

    def _run(self, script: str, *arguments: str | int) -> Any:
        # EVAL, not EVALSHA: the scripts are short, and a server that forgot them costs no extra trip.
        return self._command("EVAL", script, 1, self._key, *arguments)

    def _command(self, *command: str | int) -> Any:
        if self._connection is None:
            self._connect()
        deadline = time.monotonic() + self.settings.timeout_s
        while time.monotonic() < deadline:
            self._connection.send_command(*command)
            try:
                return self._connection.read_response()
            except redis.ResponseError as error:
                if not str(error).startswith("BUSY "):  # another client's long script: ours did not run
                    raise
            pause_briefly()
        raise self.timed_out()

    def _connect(self) -> None:
        # A bare connection, because redis-py's client repeats a command whose reply was lost.
        pool = redis.ConnectionPool.from_url(
            self.url,
            protocol=2,
            decode_responses=True,
            socket_timeout=self.settings.timeout_s,
            socket_connect_timeout=self.settings.timeout_s,
            retry=Retry(NoBackoff(), 0),
            **_UNNAMED,
        )
        try:
            self._connection = pool.make_connection()
        except TypeError as error:  # the URL has an option that redis-py does not know
            raise self.failed(error) from None
        self._connection.connect()
        if not self.settings.accept_data_loss:
            self.require_durable(self._mends())

    def _mends(self) -> list[str]:
        try:
            reply = self._command("CONFIG", "GET", *DURABLE_SETTINGS)
        except redis.ResponseError:
            return ["its settings cannot be read, so allow CONFIG GET on Redis 7 or newer"]
        is_resp2 = isinstance(reply, list)  # the URL may ask for the other protocol
        actual = dict(zip(reply[::2], reply[1::2], strict=True)) if is_resp2 else reply
        return [
            f"set {name} {value}" for name, value in DURABLE_SETTINGS.items() if actual.get(name) != value
        ]


def _terms(wallet: Wallet) -> dict[str, str]:
    """The wallet but for its two running totals, and its rate limit where Lua can read it."""
    return {"terms": to_json(wallet[:-2]), "calls_per_minute": str(wallet.calls_per_minute or "")}


def _call(row: list[Any]) -> Call:
    """The state is stored first, where Lua can select by it without decoding the rest."""
    row[0], row[1] = row[1], row[0]
    return Call._make(row)


def _calls(pages: list[str]) -> Iterator[Call]:
    seen = set()  # HSCAN may give a field twice
    for page in pages:
        for call in map(_call, json.loads(f"[{page}]")):
            if call.op not in seen:
                seen.add(call.op)
                yield call


STORE = RedisStore
