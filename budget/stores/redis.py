"""A ledger in Redis. A step is two round trips: load, then save if what was loaded still holds.

A budget is one hash, so it cannot lose some of its keys and go on with the rest, and it needs no lock that
a dead process could leave behind. Its fields: `format`, `terms`, `calls_per_minute`, `call_count`,
`exposure`, `call:<op>`, `evidence:<text>`, `turn:<number>` and `audit:<number>`.

Long readings come in pages, so that writers go on. To give one moment all the same, they undo what changed
meanwhile: `changes` counts the steps, and `change:<number>` says how the latest ones found their calls.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from budget.errors import LedgerError, StoreError, UnknownFormat
from budget.records import STATES, US_PER_S, AuditEntry, Call, Change, View, Wallet
from budget.stores import redis_durability, redis_scripts
from budget.stores.base import FORMAT_VERSION, Scan, Settings, pause_briefly
from budget.stores.server import ServerStore, to_json

_PROGRESS = ("state", "claimed_at_us", "billed_at_us", "charged", "evidence")  # all that changes in a call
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
        self._changes = 0  # their number when the step began

    def create(self, wallet: Wallet) -> None:
        fields = {"format": FORMAT_VERSION, **_terms(wallet), "call_count": 0, "exposure": 0}
        self._run(redis_scripts.CREATE, *(part for pair in fields.items() for part in map(str, pair)))

    def load(self, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        # Evidence comes first: on a later page than its call, it could seem to be another call's.
        fields = [f"evidence:{text}" for text in evidence] + [f"call:{op}" for op in ops]
        head, found = self.read(lambda: self._load(fields))
        version, terms, call_count, exposure, changes, window_us, seconds, microseconds = head
        if version:
            self.require_format(int(version))
        if not (version and terms and call_count and exposure):
            raise self.not_found()
        wallet = Wallet._make((*json.loads(terms), int(call_count), int(exposure)))
        self._loaded, self._changes = dict(zip(fields, found, strict=True), terms=terms), int(changes)
        rows = found[len(evidence) :]
        calls = {op: _call(json.loads(row)) for op, row in zip(ops, rows, strict=True) if row}
        used_evidence = {text for text, op in zip(evidence, found, strict=False) if op}
        now_us = int(seconds) * US_PER_S + int(microseconds)
        return View(wallet, now_us, list(map(int, window_us)), calls, used_evidence)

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
        if change.calls:
            step["before"] = to_json({call.op: _progress(view.calls.get(call.op)) for call in change.calls})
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
        wallet = self.load((), (), to_write=False).wallet
        _, entries = self._load([f"audit:{number}" for number in range(1, wallet.audit_count + 1)])
        audit = [AuditEntry._make(json.loads(row)) for row in entries if row]  # they never change
        return Scan(wallet, audit, self._calls(wallet, states) if states else ())

    def release(self) -> None:
        """A load holds nothing."""

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.disconnect()
            self._connection = None

    def has_connected(self) -> bool:
        return self._connection is not None

    def is_hang_up(self, error: Exception) -> bool:
        return isinstance(error, redis.ConnectionError)

    def explain(self, error: Exception) -> LedgerError:
        if isinstance(error, redis.ResponseError) and "WRONGTYPE" in str(error):
            return UnknownFormat(f"the key {self._key} at {self.place} is not a budget ledger")
        return self.failed(error)

    def _load(self, fields: Sequence[str]) -> tuple[list[Any], list[Any]]:
        """The head as the first page saw it, and the fields."""
        head: list[Any] = []
        found: list[Any] = []
        while not head or len(found) < len(fields):
            page = fields[len(found) : len(found) + redis_scripts.FIELDS_PER_PAGE]
            reply = json.loads(self._run(redis_scripts.LOAD, to_json(page)))
            head = head or reply[:8]
            found += reply[8:]
        return head, found

    def _calls(self, wallet: Wallet, states: Sequence[str]) -> Iterator[Call]:
        """All states come as they stood with `wallet`. A selection comes as each page finds it."""
        wanted, is_one_moment = to_json(dict.fromkeys(states, True)), set(states) == set(STATES)
        cursor, changes = "0", self._changes
        before: dict[str, list[Any] | None] = {}
        seen = set()  # HSCAN may give a field twice
        while True:
            cursor, page, terms, latest = self._run(redis_scripts.SCAN, cursor, wanted)
            if not terms or json.loads(terms)[0] != wallet.identity or int(latest or 0) < changes:
                raise self.not_found()
            if is_one_moment:
                for change in self._changes_between(changes, int(latest or 0)):
                    for op, progress in change.items():
                        before.setdefault(op, progress)
            changes = int(latest or 0)
            for call in map(_call, json.loads(f"[{page}]")):
                if call.op in seen:
                    continue
                seen.add(call.op)
                if call.op not in before:
                    yield call
                elif progress := before[call.op]:
                    yield call._replace(**dict(zip(_PROGRESS, progress, strict=True)))
            if cursor == "0":
                return

    def _changes_between(self, known: int, latest: int) -> list[dict[str, Any]]:
        if latest == known:
            return []
        kept = redis_scripts.KEPT_CHANGES
        fields = [f"change:{number % kept}" for number in range(known + 1, latest + 1)[:kept]]
        _, (*found, changes_by_now) = self._load([*fields, "changes"])
        if not (latest <= int(changes_by_now) <= known + kept and all(found)):
            raise StoreError(f"the {self} changed faster than it could be read: try again")
        return list(map(json.loads, found))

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
            self.require_durable(redis_durability.mends(self._command))


def _terms(wallet: Wallet) -> dict[str, str]:
    """The wallet but for its two running totals, and its rate limit where Lua can read it."""
    return {"terms": to_json(wallet[:-2]), "calls_per_minute": str(wallet.calls_per_minute or "")}


def _call(row: list[Any]) -> Call:
    """The state is stored first, where Lua can select by it without decoding the rest."""
    row[0], row[1] = row[1], row[0]
    return Call._make(row)


def _progress(call: Call | None) -> list[Any] | None:
    return None if call is None else [getattr(call, field) for field in _PROGRESS]


STORE = RedisStore
