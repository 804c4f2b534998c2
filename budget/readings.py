"""Stored records as callers see them: plain dicts, ready for JSON, with times in Unix seconds."""

import heapq
import json
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from budget import rules
from budget.records import US_PER_S, AuditEntry, Call, View, Wallet


def status(name: str, view: View) -> dict[str, Any]:
    wallet = view.wallet
    return {
        "name": name,
        "currency": wallet.currency,
        **_totals(wallet),
        "call_count": wallet.call_count,
        "calls_per_minute": wallet.calls_per_minute,
        "rate_wait_s": _seconds(rules.rate_wait_us(view)),
        "now": _seconds(view.now_us),
    }


def snapshot(wallet: Wallet, calls: Iterable[Call]) -> dict[str, Any]:
    return {**_totals(wallet), "calls": [_call_summary(call) for call in calls]}


def oldest_calls(calls: Iterable[Call], limit: int | None) -> list[dict[str, Any]]:
    age = attrgetter("reserved_at_us", "op")
    oldest = sorted(calls, key=age) if limit is None else heapq.nsmallest(limit, calls, key=age)
    return [call_details(call) for call in oldest]


def call_details(call: Call) -> dict[str, Any]:
    return {
        **_call_summary(call),
        **json.loads(call.intent),
        "intent_sha256": call.intent_sha256,
        "quote_expires_at": _seconds(call.quote_expires_at_us),
        "reserved_at": _seconds(call.reserved_at_us),
        "claimed_at": _seconds(call.claimed_at_us),
        "billed_at": _seconds(call.billed_at_us),
    }


def audit_entry(entry: AuditEntry) -> dict[str, Any]:
    return {
        "at": _seconds(entry.at_us),
        "action": entry.action,
        "old": entry.old,
        "new": entry.new,
        "reason": entry.reason,
    }


def _totals(wallet: Wallet) -> dict[str, Any]:
    return {
        "cap": wallet.cap,
        "exposure": wallet.exposure,
        "remaining": wallet.cap - wallet.exposure,
        "frozen": wallet.frozen,
    }


def _call_summary(call: Call) -> dict[str, Any]:
    return {
        "op": call.op,
        "state": call.state,
        "maximum": call.maximum,
        "charged": call.charged,
        "evidence": call.evidence,
    }


def _seconds(time_us: int | None) -> float | None:
    return None if time_us is None else time_us / US_PER_S
