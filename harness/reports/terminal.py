"""The report that a person watches: a live line and colour on a terminal, plain lines in a log."""

import os
import sys
from typing import Self, TextIO

from harness.reports import wording
from harness.reports.counterexample import describe, describe_briefly
from harness.reports.text import clipped, emit, wrapped
from harness.results import CHECKS, CheckResult, Finding, Report

_COLOURS = {"fail": "1;31", "known": "33", "inconclusive": "1;33", "not_applicable": "2"}
_COLOURS |= dict.fromkeys(("pass", "mended"), "1;32")
_ERASE_LINE = "\r\x1b[K"
_BAR_CHARS = 20
_NAME_CHARS = max(map(len, CHECKS))
_LABEL_CHARS = len("FAIL")


class Terminal:
    """Starts no thread and buffers nothing, so the process may fork between any two calls."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = sys.stdout if stream is None else stream
        self._is_live = self._stream.isatty() and os.environ.get("TERM") != "dumb"
        self._has_colour = self._is_live and not os.environ.get("NO_COLOR")
        self._shows_progress = False
        self._needs_blank_line = False  # to set the next paragraph apart
        self._shown: set[tuple[str, str, bool, bool]] = set()
        self._kinds_with_timeline: set[str] = set()
        self._repeats: dict[str, list[Finding]] = {}  # by check

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._write("")

    def progress(self, check: str, done: int, total: int) -> None:
        columns = self._columns()
        if columns is None:
            return
        filled = _BAR_CHARS * min(done, total) // max(total, 1)
        line = f"{check} [{'#' * filled:.<{_BAR_CHARS}}] {done}/{total}"
        self._write(clipped(line)[: columns - 1])  # a line that wraps cannot be erased
        self._shows_progress = True

    def finding(self, check: str, finding: Finding) -> None:
        """Show a finding at once, unless it repeats one: then the check's line names it."""
        key = (check, finding.kind, finding.known, finding.reproduced)
        if key in self._shown:
            self._repeats.setdefault(check, []).append(finding)
            return
        self._shown.add(key)
        headline = f"{clipped(check)}: {wording.headline(finding)}"
        if finding.known:
            advice = [] if finding.reproduced else describe_briefly(finding, self._columns())
            self._print(*self._labelled("known", headline), *advice)
        else:
            self._start_paragraph()
            self._print(*self._labelled("fail", headline), *self._body(check, finding), "")

    def check(self, name: str, result: CheckResult) -> None:
        counts = []
        if result.runs:
            counts.append(f"{wording.counted(result.runs, 'run')}, {wording.duration(result.seconds)}")
        if result.exceptions:
            counts.append(f"raised {wording.exceptions(result)}")
        outcome = wording.outcome(result)
        if repeats := self._repeats.pop(name, None):
            outcome += f"; {wording.repeats(repeats)}"
        heading = f"{clipped(name):<{_NAME_CHARS}}  "
        details = f"{outcome} ({'; '.join(counts)})".lstrip() if counts else outcome
        self._print(*self._labelled(wording.status(result), heading + details, len(heading)))

    def summary(self, report: Report) -> None:
        self._start_paragraph()
        for entry in report.mended:
            self._print(*self._labelled("mended", f"{wording.mended(entry)} no longer fails"))
        verdict = f"{clipped(report.target)} (seed {report.seed}): {wording.conclusion(report)}"
        self._print(*self._labelled(report.verdict, verdict))
        if line := wording.not_tried(report):
            self._print(*wrapped(line, self._columns(), _LABEL_CHARS + 1))
        if command := wording.first_command(report):
            self._print(f"start with: {command}")

    def _body(self, check: str, finding: Finding) -> list[str]:
        """One timeline for each kind. That of `stress` is long, so it is shown only for want of another."""
        shown = self._kinds_with_timeline
        if finding.kind in shown or (check == "stress" and shown):
            return describe_briefly(finding, self._columns())
        if finding.timeline:
            shown.add(finding.kind)
        return describe(finding, self._columns())

    def _columns(self) -> int | None:
        """None in a log. A terminal that was never sized says 0."""
        return (os.get_terminal_size(self._stream.fileno()).columns or 80) if self._is_live else None

    def _labelled(self, status: str, text: str, hanging_chars: int = 0) -> list[str]:
        label = wording.label(status).upper()
        lines = wrapped(f"{label:<{_LABEL_CHARS}} {text}", self._columns(), _LABEL_CHARS + 1 + hanging_chars)
        if self._has_colour:  # after wrapping, because colour takes no room
            lines[0] = lines[0].replace(label, f"\x1b[{_COLOURS[status]}m{label}\x1b[0m", 1)
        return lines

    def _start_paragraph(self) -> None:
        if self._needs_blank_line:
            self._print("")

    def _print(self, *lines: str) -> None:
        self._write("".join(f"{line}\n" for line in lines))
        self._needs_blank_line = lines[-1] != ""

    def _write(self, text: str) -> None:
        if self._shows_progress:
            text = _ERASE_LINE + text
            self._shows_progress = False
        emit(text, self._stream)
