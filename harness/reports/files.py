"""Writes a report to a file. Each format's library is imported only when that format is asked for."""

from pathlib import Path

import msgspec

from harness.documents import write_file
from harness.results import Report


def write_json(report: Report, path: str | Path) -> None:
    fields = {"verdict": report.verdict, "not_tried": report.not_tried, **msgspec.to_builtins(report)}
    document = msgspec.json.encode(_fit_for_json(fields))
    write_file(Path(path), msgspec.json.format(document) + b"\n")


def write_junit(report: Report, path: str | Path) -> None:
    from harness.reports.junit import render

    write_file(Path(path), render(report))


def write_html(report: Report, path: str | Path) -> None:
    from harness.reports.page import render

    write_file(Path(path), render(report).encode())


def _fit_for_json(value: object) -> object:
    """Spell out lone surrogates, which strict JSON readers refuse. All other text stays exact."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_fit_for_json(key): _fit_for_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_fit_for_json(item) for item in value]
    return value
