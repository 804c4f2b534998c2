"""A counterexample as plain lines, for the terminal and for JUnit."""

from harness.reports import wording
from harness.reports.text import clipped
from harness.reports.timeline import Gap, abridged
from harness.results import Finding, Moment

_LIMIT_LINES = 40
_WIDEST_PADDING_CHARS = 60


def describe(finding: Finding) -> list[str]:
    """What goes under a finding's headline: its timeline, its notes and the command that shows it again."""
    story = _timeline(finding.timeline) + [clipped(note) for note in finding.notes]
    advice = [] if finding.reproduced else [wording.NOT_REPRODUCED]
    if not finding.reproduced and finding.history:
        advice.append(f"history: {clipped(finding.history)}")
    if step := wording.next_step(finding):
        advice.append(": ".join(step))
    lines = []
    for paragraph in filter(None, (story, advice)):
        lines += ["", *(f"  {line}" for line in paragraph)]
    return lines


def _timeline(timeline: list[Moment]) -> list[str]:
    shown = abridged(timeline, _LIMIT_LINES)
    rows = {entry: _cells(timeline[entry]) for entry in shown if not isinstance(entry, Gap)}
    widths = [_width(column) for column in zip(*rows.values(), strict=True)]
    lines = []
    for entry in shown:
        if isinstance(entry, Gap):
            lines.append(f"... {entry.lines:,} lines left out")
        elif timeline[entry].worker:
            cells = zip(rows[entry], widths, strict=True)
            lines.append("  ".join(cell.ljust(width) for cell, width in cells if width or cell).rstrip())
        else:
            lines.append("  ".join(filter(None, rows[entry])))
    return lines


def _width(column: tuple[str, ...]) -> int:
    """One very long cell pushes its own line aside, not all of them."""
    return max((len(cell) for cell in column if len(cell) <= _WIDEST_PADDING_CHARS), default=0)


def _cells(moment: Moment) -> list[str]:
    action = clipped(moment.action, 100)
    if moment.mishap:
        action = f"** {clipped(moment.mishap, 200)} **" + (f" at {action}" if action else "")
    answer = f"-> {clipped(moment.answer, 300)}" if moment.answer else ""
    if moment.exposure is not None:
        answer = answer or f"-> {wording.figure(moment.exposure)}"
        if moment.exposure != moment.owed:
            answer += f" (acknowledged: {moment.owed})"
    return [
        clipped(moment.worker, 20),
        clipped(moment.call, 100),
        clipped(moment.source, 100),
        clipped(moment.code.strip(), _WIDEST_PADDING_CHARS),
        action,
        answer,
    ]
