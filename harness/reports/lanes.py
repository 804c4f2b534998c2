"""Lays a timeline out as rows across one lane per worker, for the HTML page."""

from typing import NamedTuple

from harness.reports.timeline import Gap, abridged
from harness.results import Finding, Moment

_LIMIT_LINES = 300
_MOST_TIMES_THE_CAP = 4  # a wild reading must not squeeze the cap out of sight


class Row(NamedTuple):
    moment: Moment
    lane: int | None  # None for what strikes everyone
    busy_before: frozenset[str]  # the workers that are inside a call
    busy_after: frozenset[str]


class Chart:
    def __init__(self, finding: Finding) -> None:
        timeline = finding.timeline
        shown = abridged(timeline, _LIMIT_LINES)
        moments = [timeline[entry] for entry in shown if not isinstance(entry, Gap)]
        self.workers = list(dict.fromkeys(moment.worker for moment in moments if moment.worker))
        rows = self._rows(timeline, {entry for entry in shown if not isinstance(entry, Gap)})
        self.rows = [entry if isinstance(entry, Gap) else rows[entry] for entry in shown]
        self.has_source = any(moment.source or moment.code for moment in moments)
        cap = max(finding.cap, 1)
        highest = max((max(moment.owed, moment.exposure or 0) for moment in moments), default=0)
        self._full_scale = min(max(cap, highest), cap * _MOST_TIMES_THE_CAP)

    def percent(self, amount: float) -> str:
        """How far along the exposure bar an amount lies."""
        return f"{100 * min(max(0, amount), self._full_scale) / self._full_scale:.1f}%"

    def _rows(self, timeline: list[Moment], wanted: set[int]) -> dict[int, Row]:
        rows = {}
        busy: frozenset[str] = frozenset()
        for index, (moment, goes_on) in enumerate(zip(timeline, _call_goes_on(timeline), strict=True)):
            after = busy | {moment.worker} if goes_on else busy - {moment.worker}
            if index in wanted:
                lane = self.workers.index(moment.worker) if moment.worker else None
                rows[index] = Row(moment, lane, busy, after)
            busy = after
        return rows


def _call_goes_on(timeline: list[Moment]) -> list[bool]:
    """For each line, whether its worker's next line belongs to the same call."""
    goes_on = []
    next_line: dict[str, Moment] = {}
    for moment in reversed(timeline):
        following = next_line.get(moment.worker)
        goes_on.append(not moment.answer and following is not None and not following.call)
        next_line[moment.worker] = moment
    return goes_on[::-1]
