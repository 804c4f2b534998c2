"""The report that a person watches: a live line and colour on a terminal, plain lines in a log."""

import os
import sys
from typing import Self, TextIO

from harness.reports import wording
from harness.reports.counterexample import describe
from harness.reports.text import clipped, emit
from harness.results import CHECKS, CheckResult, Finding, Report

# Rich would draw this too, but importing it takes longer than finding a first counterexample.
_COLOURS = {"pass": "1;32", "fail": "1;31", "known": "33", "inconclusive": "1;33", "not_applicable": "2"}
_ERASE_LINE = "\r\x1b[K"
_BAR_CHARS = 20
_NAME_CHARS = max(map(len, CHECKS))


class Terminal:
    """Starts no thread and buffers nothing, so the process may fork between any two calls."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = sys.stdout if stream is None else stream
        self._is_live = self._stream.isatty() and os.environ.get("TERM") != "dumb"
        self._has_colour = self._is_live and not os.environ.get("NO_COLOR")
        self._shows_progress = False
        self._needs_blank_line = False  # to set the next paragraph apart
        self._told_in_full: set[tuple[str, str]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._write("")

    def progress(self, check: str, done: int, total: int) -> None:
        if not self._is_live:
            return
        filled = _BAR_CHARS * min(done, total) // max(total, 1)
        line = f"{check} [{'#' * filled:.<{_BAR_CHARS}}] {done}/{total}"
        # A line that wraps cannot be erased. A terminal that was never sized says 0.
        columns = os.get_terminal_size(self._stream.fileno()).columns or 80
        self._write(clipped(line)[: columns - 1])
        self._shows_progress = True

    def finding(self, check: str, finding: Finding) -> None:
        label = self._label("known" if finding.known else "fail")
        headline = f"{label} {clipped(check)}: {wording.headline(finding)} ({wording.origin(finding)})"
        if finding.known or (check, finding.kind) in self._told_in_full:
            self._print(headline + _brief_advice(finding))
            return
        self._told_in_full.add((check, finding.kind))
        self._start_paragraph()
        self._print(headline, *describe(finding), "")

    def check(self, name: str, result: CheckResult) -> None:
        effort = []
        if result.runs:
            effort.append(f"{wording.counted(result.runs, 'run')}, {wording.duration(result.seconds)}")
        if result.exceptions:
            effort.append(f"raised {wording.exceptions(result)}")
        label = self._label(wording.status(result), width=4)
        details = wording.outcome(result) + (f" ({'; '.join(effort)})" if effort else "")
        self._print(f"{label} {clipped(name):<{_NAME_CHARS}}  {details.lstrip()}".rstrip())

    def summary(self, report: Report) -> None:
        self._start_paragraph()
        for entry in report.mended:
            self._print(f"{self._paint('MENDED', 'pass')} {wording.mended(entry)} no longer fails")
        subject = f"{clipped(report.target)} (seed {report.seed})"
        self._print(f"{self._label(report.verdict)} {subject}: {wording.conclusion(report)}")

    def _label(self, status: str, width: int = 0) -> str:
        return self._paint(wording.LABELS[status].upper().ljust(width), status)

    def _paint(self, text: str, status: str) -> str:
        return f"\x1b[{_COLOURS[status]}m{text}\x1b[0m" if self._has_colour else text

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


def _brief_advice(finding: Finding) -> str:
    """The end of a one-line finding. One that did not reproduce has only its history to show."""
    if finding.reproduced:
        return ""
    step = wording.next_step(finding)
    return f". {wording.NOT_REPRODUCED}" + (f" See: {step[1]}" if step else "")
