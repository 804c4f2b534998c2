"""Lays a timeline out as rows across one column per worker, for the HTML page."""

from typing import NamedTuple

from harness.reports.timeline import Gap, abridged
from harness.results import Finding, Moment

_LIMIT_LINES = 300
_MOST_TIMES_THE_CAP = 4  # a wild reading must not squeeze the cap out of sight


class Row(NamedTuple):
    moment: Moment
    busy_before: frozenset[str]  # the workers that are inside a call
    busy_after: frozenset[str]


class Chart:
    def __init__(self, finding: Finding) -> None:
        timeline = finding.timeline
        shown = abridged(timeline, _LIMIT_LINES)
        moments = [timeline[entry] for entry in shown if not isinstance(entry, Gap)]
        self.workers = list(dict.fromkeys(moment.worker for moment in moments if moment.worker))
        busy = _busy_workers(timeline)
        self.rows = [
            entry if isinstance(entry, Gap) else Row(timeline[entry], *busy[entry : entry + 2])
            for entry in shown
        ]
        self.has_source = any(moment.source or moment.code for moment in moments)
        cap = max(finding.cap, 1)
        highest = max((max(moment.owed, moment.exposure or 0) for moment in moments), default=0)
        self._full_scale = min(max(cap, highest), cap * _MOST_TIMES_THE_CAP)

    def percent(self, amount: float) -> str:
        """How far along the exposure bar an amount lies."""
        return f"{100 * min(max(0, amount), self._full_scale) / self._full_scale:.1f}%"


def _busy_workers(timeline: list[Moment]) -> list[frozenset[str]]:
    """Before each line and after the last, the workers whose next line continues a call."""
    following: dict[str, Moment] = {}
    continues = []
    for moment in reversed(timeline):
        next_line = following.get(moment.worker)
        continues.append(not moment.answer and next_line is not None and not next_line.call)
        following[moment.worker] = moment
    busy: list[frozenset[str]] = [frozenset()]
    for moment, goes_on in zip(timeline, reversed(continues), strict=True):
        busy.append(busy[-1] | {moment.worker} if goes_on else busy[-1] - {moment.worker})
    return busy
