"""A counterexample as plain lines, for the terminal and for JUnit."""

from msgspec.structs import astuple, replace

from harness.reports import wording
from harness.reports.text import clipped, wrapped
from harness.reports.timeline import Gap, abridged
from harness.results import Finding, Moment

_LIMIT_LINES = 40
_WIDEST_COLUMN_CHARS = 60  # a longer cell pushes its own line aside, not all of them
_MARGIN = "  "


def describe(finding: Finding, columns: int | None = None) -> list[str]:
    """What goes under a finding's headline: its timeline, its notes and the command that shows it again.

    It is fitted to `columns`, if given. Otherwise each row is one line.
    """
    rows = [_row(finding, entry) for entry in abridged(finding.timeline, _LIMIT_LINES)]
    code = []
    unwrapped = zip(rows, _table(rows, None), strict=True)
    if columns and any(row.code and len(line) > columns for row, line in unwrapped):  # the code moves below
        code = list(dict.fromkeys(f"{row.source}  {row.code}" for row in rows if row.code))
        rows = [replace(row, code="") for row in rows]
    paragraphs = (
        _table(rows, columns) + _indented(finding.notes, columns),
        _indented(code, columns),
        _advice(finding),
    )
    return [line for paragraph in paragraphs if paragraph for line in ("", *paragraph)]


def describe_briefly(finding: Finding, columns: int | None) -> list[str]:
    """The same without the timeline."""
    return _indented(finding.notes, columns) + _advice(finding)


def _indented(texts: list[str], columns: int | None) -> list[str]:
    return [line for text in texts for line in wrapped(_MARGIN + clipped(text), columns, 2 * len(_MARGIN))]


def _advice(finding: Finding) -> list[str]:
    """Never wrapped: a command must survive being copied."""
    advice = [] if finding.reproduced else [wording.NOT_REPRODUCED]
    if not finding.reproduced and finding.history:
        advice.append(f"history: {clipped(finding.history)}")
    if command := wording.next_command(finding):
        advice.append(": ".join(command))
    return [_MARGIN + line for line in advice]


def _table(rows: list[Moment], columns: int | None) -> list[str]:
    """A row is padded only for the columns that it has a part in, and an action only to align answers."""
    measured = [astuple(row if row.answer else replace(row, action=""))[:5] for row in rows]
    widths = [
        max((len(cell) for cell in cells if len(cell) <= _WIDEST_COLUMN_CHARS), default=0)
        for cells in zip(*measured, strict=True)
    ]
    indent_chars = len(_MARGIN) + sum(width + 2 for width in widths[:2] if width)
    lines = []
    for row in rows:
        shown = astuple(row)[: 5 if row.source or row.action else 2]
        cells = zip(shown, widths if row.worker else [0] * len(shown), strict=False)
        padded = "".join(f"{cell:<{width}}  " for cell, width in cells if cell or width)
        lines += wrapped(_MARGIN + padded + row.answer, columns, indent_chars)
    return lines


def _row(finding: Finding, entry: int | Gap) -> Moment:
    """A line with each part as it is shown. The first five parts are the table's columns."""
    if isinstance(entry, Gap):
        return Moment("", answer=f"... {entry.lines:,} lines left out")
    moment = finding.timeline[entry]
    action = clipped(moment.action)
    if moment.fault:
        action = f"** {clipped(moment.fault, 200)} **" + (f" at {action}" if action else "")
    answer = moment.answer or ("" if moment.exposure is None else wording.figure(moment.exposure))
    answer = answer and f"-> {clipped(answer, 300)}"
    return Moment(
        clipped(moment.worker, 20),
        clipped(moment.call, 100),
        clipped(moment.source, 100),
        clipped(moment.code.strip(), _WIDEST_COLUMN_CHARS),
        action,
        f"{answer} {_remark(finding, entry)}".strip(),
    )


def _remark(finding: Finding, index: int) -> str:
    """The acknowledged total, where a reading differs from it and wherever it moves in an overspend."""
    moment = finding.timeline[index]
    if moment.exposure is not None:
        return "" if moment.exposure == moment.owed else f"(acknowledged: {moment.owed})"
    owed_before = finding.timeline[index - 1].owed if index else 0
    if finding.kind != "overspend" or moment.owed == owed_before:
        return ""
    return f"(total {moment.owed}{', over the cap' if moment.owed > finding.cap else ''})"
