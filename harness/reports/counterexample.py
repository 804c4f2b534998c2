"""A counterexample as plain lines, for the terminal and for JUnit."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.reports import wording
from harness.reports.text import clipped
from harness.reports.timeline import Gap, abridged
from harness.reports.wrapping import wrapped
from harness.results import Finding, Moment

_LIMIT_LINES = 40
_WIDEST_PADDING_CHARS = 60
_MARGIN = "  "


class _Row(NamedTuple):
    worker: str
    call: str
    source: str
    code: str
    action: str
    answer: str
    remark: str

    @property
    def is_step(self) -> bool:
        return bool(self.source or self.action)


def describe(finding: Finding, columns: int | None = None) -> list[str]:
    """What goes under a finding's headline: its timeline, its notes and the command that shows it again.

    It is fitted to `columns`, if given. Otherwise each row is one line.
    """
    table, code = _timeline(finding, None if columns is None else max(columns - len(_MARGIN), 1))
    lines = []
    for paragraph in (_inset(table) + _notes(finding, columns), _inset(code), _inset(_advice(finding))):
        lines += ["", *paragraph] if paragraph else []
    return lines


def describe_briefly(finding: Finding, columns: int | None) -> list[str]:
    """The same without the timeline."""
    return _notes(finding, columns) + _inset(_advice(finding))


def _inset(lines: list[str]) -> list[str]:
    return [_MARGIN + line for line in lines]


def _notes(finding: Finding, columns: int | None) -> list[str]:
    notes = _inset([clipped(note) for note in finding.notes])
    return [line for note in notes for line in wrapped([note], columns, 2 * len(_MARGIN))]


def _advice(finding: Finding) -> list[str]:
    """Never wrapped: a command must survive being copied."""
    advice = [] if finding.reproduced else [wording.NOT_REPRODUCED]
    if not finding.reproduced and finding.history:
        advice.append(f"history: {clipped(finding.history)}")
    if step := wording.next_step(finding):
        advice.append(": ".join(step))
    return advice


def _timeline(finding: Finding, room: int | None) -> tuple[list[str], list[str]]:
    """The table, and the lines of code that it has no room for, each told once."""
    shown = abridged(finding.timeline, _LIMIT_LINES)
    rows = {entry: _row(finding, entry) for entry in shown if not isinstance(entry, Gap)}
    code: list[str] = []
    if room is not None and _is_too_wide(list(rows.values()), room):
        for source, text in dict.fromkeys((row.source, row.code) for row in rows.values() if row.code):
            code += wrapped([f"{source} ", text], room, len(source) + 2)
        rows = {index: row._replace(code="") for index, row in rows.items()}
    layout = _Layout(list(rows.values()), room)
    table = []
    for entry in shown:
        table += (
            [f"... {entry.lines:,} lines left out"] if isinstance(entry, Gap) else layout.lines(rows[entry])
        )
    return table, code


def _is_too_wide(rows: list[_Row], room: int) -> bool:
    layout = _Layout(rows, None)
    return any(len(layout.lines(row)[0]) > room for row in rows if row.code)


class _Layout:
    """The width of each column. A row is padded only for the columns that it has a part in."""

    def __init__(self, rows: list[_Row], room: int | None) -> None:
        self._room = room
        widest_chars = _WIDEST_PADDING_CHARS if room is None else min(_WIDEST_PADDING_CHARS, room // 2)

        def width(cells: Iterable[str]) -> int:
            """One very long cell pushes its own line aside, not all of them."""
            return max((len(cell) for cell in cells if len(cell) <= widest_chars), default=0)

        self._who = [width(row.worker for row in rows), width(row.call for row in rows)]
        self._step = [
            width(row.source for row in rows),
            width(row.code for row in rows),
            width(row.action for row in rows if row.answer),
        ]

    def lines(self, row: _Row) -> list[str]:
        phrases = _padded([row.worker, row.call], self._who if row.worker else [0, 0])
        if row.is_step:
            phrases += _padded([row.source, row.code, row.action], self._step if row.worker else [0, 0, 0])
        phrases += filter(None, (row.answer, row.remark))
        return wrapped(phrases, self._room, sum(width + 2 for width in self._who if width))


def _padded(cells: list[str], widths: list[int]) -> list[str]:
    return [f"{cell:<{width}} " for cell, width in zip(cells, widths, strict=True) if cell or width]


def _row(finding: Finding, index: int) -> _Row:
    moment = finding.timeline[index]
    action = clipped(moment.action, 100)
    if moment.mishap:
        action = f"** {clipped(moment.mishap, 200)} **" + (f" at {action}" if action else "")
    return _Row(
        clipped(moment.worker, 20),
        clipped(moment.call, 100),
        clipped(moment.source, 100),
        clipped(moment.code.strip(), _WIDEST_PADDING_CHARS),
        action,
        _answer(moment),
        _remark(finding, index),
    )


def _answer(moment: Moment) -> str:
    if moment.answer:
        return f"-> {clipped(moment.answer, 300)}"
    return "" if moment.exposure is None else f"-> {wording.figure(moment.exposure)}"


def _remark(finding: Finding, index: int) -> str:
    """The acknowledged total, where a reading differs from it and wherever it moves in an overspend."""
    moment = finding.timeline[index]
    if moment.exposure is not None:
        return "" if moment.exposure == moment.owed else f"(acknowledged: {moment.owed})"
    owed_before = finding.timeline[index - 1].owed if index else 0
    if finding.kind != "overspend" or moment.owed == owed_before:
        return ""
    return f"(total {moment.owed}{', over the cap' if moment.owed > finding.cap else ''})"
