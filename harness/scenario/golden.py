"""Golden files: what each scenario should give, and how a run differs from that."""

import json
import math
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from harness.documents import fold, load_file, to_record, write_file
from harness.errors import UsageError
from harness.scenario.format import Result

_FROM_SNAPSHOT = ("states", "remaining", "frozen")


def load_golden(path: Path) -> dict[str, Result]:
    data = load_file(path, partial(json.loads, object_pairs_hook=_without_repeats), "valid JSON")
    if not isinstance(data, dict):
        raise UsageError(f"{path}: a golden file is an object keyed by scenario. Write one with --update.")
    golden = {name: to_record(entry, Result, f"{path}, {name}") for name, entry in data.items()}
    for name, entry in golden.items():
        if not isinstance(entry.exposure, int | float) or not math.isfinite(entry.exposure):
            raise UsageError(f"{path}, {name}: the exposure is {entry.exposure!r}. Make it a number.")
    return golden


def save_golden(results: dict[str, Result], path: Path) -> None:
    write_file(path, json.dumps(msgspec.to_builtins(results), indent=2, sort_keys=True).encode() + b"\n")


def differences(expected: Result, seen: Result, *, snapshot: bool, commit_hook: bool) -> list[str]:
    """One line for each field that the golden entry pins, the target can show, and the run missed."""
    wanted: dict[str, Any] = {"errors": None, **msgspec.to_builtins(expected)}
    lines = []
    for field in Result.__struct_fields__:
        hidden = (field in _FROM_SNAPSHOT and not snapshot) or (field == "exit_code" and not commit_hook)
        value = getattr(seen, field)
        if field in wanted and not hidden and _comparable(wanted[field]) != _comparable(value):
            want, got = (json.dumps(side, sort_keys=True) for side in (wanted[field], value))
            lines.append(f"{field}: expected {want}, seen {got}")
    return lines


def _comparable(value: object) -> object:
    return Counter({fold(key): count for key, count in value.items()}) if isinstance(value, dict) else value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(fold(key) for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is given twice")
    return dict(pairs)
