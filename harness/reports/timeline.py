"""Cuts a long timeline down to the lines that explain it."""

from bisect import bisect
from typing import NamedTuple

from harness.results import Moment

_OPENING_LINES = 4
_LATEST_FAULTS = 3


class Gap(NamedTuple):
    lines: int


def abridged(timeline: list[Moment], limit_lines: int) -> list[int | Gap]:
    """The indexes of the lines to show, in order, with a gap for each stretch that is left out."""
    kept = range(len(timeline)) if len(timeline) <= limit_lines else _worth_keeping(timeline, limit_lines)
    shown: list[int | Gap] = []
    previous = -1
    for index in kept:
        left_out = index - previous - 1
        if left_out:
            # A gap takes a line too, so it saves nothing in place of one.
            shown.append(index - 1 if left_out == 1 else Gap(left_out))
        shown.append(index)
        previous = index
    return shown


def _worth_keeping(timeline: list[Moment], limit_lines: int) -> list[int]:
    key_lines = [index for index in range(len(timeline)) if _is_key_line(timeline, index)]
    if len(key_lines) > limit_lines:
        # A history ends with the call that nothing explains, so the end gets most of the room.
        faults = [index for index in key_lines if timeline[index].fault][-_LATEST_FAULTS:]
        closing_lines = limit_lines - _OPENING_LINES - len(faults)
        return sorted({*key_lines[:_OPENING_LINES], *faults, *key_lines[-closing_lines:]})

    def distance_to_a_key_line(index: int) -> int:
        after = bisect(key_lines, index)
        return min(abs(index - key) for key in key_lines[after - 1 : after + 1])

    return sorted(sorted(range(len(timeline)), key=distance_to_a_key_line)[:limit_lines])


def _is_key_line(timeline: list[Moment], index: int) -> bool:
    """Whether a call begins or ends here, a fault occurs, or another worker takes over."""
    moment = timeline[index]
    if moment.call or moment.answer or moment.fault or moment.exposure is not None:
        return True
    if index in (0, len(timeline) - 1):
        return True
    return not timeline[index - 1].worker == moment.worker == timeline[index + 1].worker
