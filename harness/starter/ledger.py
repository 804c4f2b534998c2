"""A budget ledger, and its adapter for budget-harness.

Run `budget-harness verify` on this file: it passes as it stands. Then make each method call your own
ledger. This file may import the files beside it.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# By op. A reserved call becomes unknown (claimed, so perhaps sent) and then settled, or else cancelled.
Calls = dict[str, dict[str, Any]]


class Target:
    store = "directory"  # each run gets an empty folder; "postgresql" or "redis" gets a URL instead

    @staticmethod
    def create(store: str, cap: int) -> None:
        """Optional. Runs once, before any worker starts. Without it, first opens race too."""
        Path(store, "calls.json").write_text("{}")

    def __init__(self, store: str, cap: int) -> None:
        """Runs in every worker process."""
        self.file = Path(store, "calls.json")
        self.cap = cap

    def reserve(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> str:
        """Hold the most that a call can cost."""
        intent = intent_of(op, tool, arguments, maximum, quote)
        with self.transaction() as calls:
            if op in calls:
                return "existing" if calls[op]["intent"] == intent else "conflict"
            if is_frozen(calls):
                return "frozen"
            if exposure_of(calls) + maximum > self.cap:
                return "budget_exceeded"
            calls[op] = {"intent": intent, "state": "reserved", "maximum": maximum}
            calls[op] |= {"charged": None, "evidence": None}
            return "reserved"

    def claim(self, op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> Any:
        """Permit one send: the first claim gets the intent, every other gets None."""
        intent = intent_of(op, tool, arguments, maximum, quote)
        with self.transaction() as calls:
            call = calls.get(op)
            if not call or call["intent"] != intent or call["state"] != "reserved" or is_frozen(calls):
                return None
            call["state"] = "unknown"
            return call["intent"]

    def reconcile(self, op: str, charged: int, evidence: str) -> str:
        """Record the final bill. One above the maximum freezes the ledger."""
        require(is_name(op), is_name(evidence), is_amount(charged, least=0))
        with self.transaction() as calls:
            if not (call := calls.get(op)):
                return "missing"
            if call["state"] == "settled":
                is_same_bill = (call["charged"], call["evidence"]) == (charged, evidence)
                return "replayed" if is_same_bill else "conflict"
            if call["state"] != "unknown":
                return "not_dispatched"
            if any(other["evidence"] == evidence for other in calls.values()):
                return "evidence_conflict"
            call.update(state="settled", charged=charged, evidence=evidence)
            return "bound_breached" if charged > call["maximum"] else "settled"

    def exposure(self) -> int:
        """Final charges, plus the maxima of the calls that may yet be billed."""
        with self.transaction() as calls:
            return exposure_of(calls)

    def cancel(self, op: str) -> str:
        """Optional. Give back the hold of a call that was never claimed."""
        require(is_name(op))
        with self.transaction() as calls:
            if op not in calls:
                return "missing"
            if calls[op]["state"] not in ("reserved", "cancelled"):
                return "dispatched"
            calls[op]["state"] = "cancelled"
            return "cancelled"

    def snapshot(self) -> dict[str, Any]:
        """Optional. One consistent reading of everything."""
        shown = ("state", "maximum", "charged", "evidence")
        with self.transaction() as calls:
            return {
                "cap": self.cap,
                "exposure": exposure_of(calls),
                "remaining": self.cap - exposure_of(calls),
                "frozen": is_frozen(calls),
                "calls": [{"op": op} | {key: calls[op][key] for key in shown} for op in sorted(calls)],
            }

    @contextmanager
    def transaction(self) -> Iterator[Calls]:
        """Lends out the stored calls, and saves what the caller did to them."""
        folder = os.open(self.file.parent, os.O_RDONLY)
        try:
            # One process at a time, from the read to the save. A process that dies lets go of the lock.
            fcntl.flock(folder, fcntl.LOCK_EX)
            stored = self.file.read_text()
            calls = json.loads(stored)
            yield calls
            if json.dumps(calls) != stored:
                # A crash leaves the old file or the new one, never half of one.
                with self.file.with_suffix(".new").open("w") as draft:
                    draft.write(json.dumps(calls))
                    draft.flush()
                    os.fsync(draft.fileno())
                os.replace(draft.name, self.file)
            # Until the folder is synced, a power cut can undo a rename: ours, or a killed process's.
            os.fsync(folder)
        finally:
            os.close(folder)


def exposure_of(calls: Calls) -> int:
    live = (call for call in calls.values() if call["state"] != "cancelled")
    return sum(call["charged" if call["state"] == "settled" else "maximum"] for call in live)


def is_frozen(calls: Calls) -> bool:
    return any(call["state"] == "settled" and call["charged"] > call["maximum"] for call in calls.values())


def intent_of(op: str, tool: str, arguments: dict[str, str], maximum: int, quote: str) -> dict[str, Any]:
    """What a call means to do. A repeat or a claim has to mean the same."""
    require(is_name(op), is_name(tool), is_name(quote), is_amount(maximum, least=1), type(arguments) is dict)
    require(*(isinstance(text, str) for pair in arguments.items() for text in pair))
    require(sum(len(text.encode()) for pair in arguments.items() for text in pair) <= 64 * 1024)
    return {"tool": tool, "arguments": arguments, "maximum": maximum, "quote": quote, "currency": "USD"}


def is_amount(value: object, least: int) -> bool:
    return type(value) is int and least <= value <= 10**12


def is_name(value: object) -> bool:
    return isinstance(value, str) and 1 <= len(value) <= 128 and "\0" not in value


def require(*conditions: bool) -> None:
    if not all(conditions):
        raise ValueError("an amount, a name or the arguments are out of range")
