"""Writes a report to a file. Each format's library is imported only when that format is asked for."""

from importlib import import_module
from pathlib import Path

import msgspec

from harness.documents import write_file
from harness.results import Report


def write_report(kind: str, report: Report, path: Path) -> None:
    render = _render_json if kind == "json" else import_module(f"harness.reports.{kind}").render
    write_file(path, render(report))


def _render_json(report: Report) -> bytes:
    fields = {"verdict": report.verdict, "not_tried": report.not_tried, **msgspec.to_builtins(report)}
    return msgspec.json.format(msgspec.json.encode(_fit_for_json(fields))) + b"\n"


def _fit_for_json(value: object) -> object:
    """Spell out lone surrogates, which strict JSON readers refuse. All other text stays exact."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_fit_for_json(key): _fit_for_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_fit_for_json(item) for item in value]
    return value
