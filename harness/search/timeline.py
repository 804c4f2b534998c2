"""Tells a run as a list of moments, for a report."""

import linecache
import os
from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from harness.history import Call, Snapshot
from harness.results import Moment
from harness.running.record import ROUTINE, Event, Run
from harness.scenario.format import Action
from harness.steps.step import StepKind

_REQUEST = ("send ", "wait at ", "resume ")  # each gets a row of its own
_MINOR = frozenset({"open", "stat", "close", "login"})  # shown only where a worker's turn begins or ends
_BY_WEIGHT = get_args(StepKind)  # of the steps on one row, the one that says most is shown
_DEFAULTS = Action()


def timeline(run: Run, last_call: int | None = None) -> list[Moment]:
    calls = run.history.calls
    eventful = {event.call for event in run.events if event.what not in ("begin", "end")}
    events = [
        event
        for event in _without_retries(run.events)
        if event.call in eventful
        or calls[event.call].name != "open"
        or calls[event.call].status != "returned"
    ]
    moments: list[Moment] = []
    owed: dict[str, int] = {}
    total = 0
    for index, event in enumerate(events):
        if _is_minor(events, index):
            continue
        last = (
            moments[-1] if moments and moments[-1].worker == event.worker and not moments[-1].answer else None
        )
        moment = _moment(run, event, total)
        if event.what == "end":
            total += _change_in_owed(calls[event.call], owed)
            _add_answer(last or moment, calls[event.call], total)
        elif last and _shares_a_row(last, moment):
            _merge(last, moment)
        else:
            last = None
        if last is None:
            moments.append(moment)
        if event.what == "end" and event.call == last_call:
            break
    return moments


def _shares_a_row(last: Moment, moment: Moment) -> bool:
    """A call shares a row with its first step, and so do all the steps of one line of the target's code."""
    if last.fault or moment.call:
        return False
    if not last.action:
        return True
    if moment.action.startswith(_REQUEST) and last.action.startswith(_REQUEST):
        return False
    same_line = moment.source == last.source and (bool(moment.source) or moment.action == last.action)
    return same_line and not moment.fault


def _merge(last: Moment, moment: Moment) -> None:
    last.source, last.code, last.fault = moment.source, moment.code, moment.fault
    last.action = max(moment.action, last.action, key=_weight)


def _weight(action: str) -> int:
    verb = action.partition(" ")[0]
    return _BY_WEIGHT.index(verb) if verb in _BY_WEIGHT else len(_BY_WEIGHT) if verb else -1


def _without_retries(events: list[Event]) -> Iterator[Event]:
    """Each retry loop is told once, however the others move meanwhile. So is a step that fails."""
    retrying: set[str] = set()
    for event, following in zip(events, [*events[1:], None], strict=True):
        if event.is_retry:
            if event.worker not in retrying:
                retrying.add(event.worker)
                yield replace(event, what="retry")
        elif not (event.what == "step" and following and following.step is event.step):
            retrying.discard(event.worker)
            yield event


def _is_minor(events: list[Event], index: int) -> bool:
    event = events[index]
    if event.what != "step" or event.step is None or event.step.kind not in _MINOR:
        return False
    around = events[max(index - 1, 0) : index + 2]
    return all(other.worker == event.worker and other.what != "begin" for other in around)


def _call_text(call: Call, action: Action) -> str:
    op = call.op if len(call.op) <= 24 else f"{call.op[:12]}..."
    parts = [op] if op else []
    if call.bad_amount or action.amount is not None:
        parts.append(call.bad_amount or str(call.amount))
    for key in ("tool", "arguments", "quote", "evidence"):
        if getattr(action, key) != getattr(_DEFAULTS, key):
            parts.append(f"{key}={getattr(action, key)!r}")
    return f"{call.name}({', '.join(parts)})"


def _moment(run: Run, event: Event, owed: int) -> Moment:
    moment = Moment(event.worker, owed=owed)
    if event.what == "begin":
        moment.call = _call_text(run.history.calls[event.call], run.actions[event.call])
    elif event.what not in (*ROUTINE, "retry"):
        moment.fault = event.what
    if event.what == "retry":
        moment.action = "keep retrying"
    elif event.step:
        verb = "send" if (event.what, event.step.kind) == ("wait", "resume") else event.step.kind
        moment.action = f"{'wait at ' * (event.what == 'wait')}{verb} {event.step.name}".strip()
    if event.line:
        path, _, number = event.line.rpartition(":")
        moment.source = f"{os.path.basename(path)}:{number}"
        moment.code = linecache.getline(path, int(number)).strip() if number.isdigit() else ""
    return moment


def _add_answer(moment: Moment, call: Call, owed: int) -> None:
    moment.owed = owed
    answer = call.answer
    if call.status != "returned":
        endings = {"raised": f"raised {call.error}", "hung": "never finished"}
        moment.answer = endings.get(call.status, "no answer")
    elif isinstance(answer, Snapshot):
        moment.exposure = answer.exposure
        rows = ", ".join(f"{row.op} {row.state}" for row in answer.calls[:4])
        rows += ", ..." if len(answer.calls) > 4 else ""
        moment.answer = f"exposure {answer.exposure}{', frozen' * answer.frozen}; {rows or 'no calls'}"
    else:
        moment.answer = "done" if answer is None else str(answer)
        if call.name == "exposure" and isinstance(answer, int | float):
            moment.exposure = answer


def _change_in_owed(call: Call, owed: dict[str, int]) -> int:
    before = owed.get(call.op, 0)
    if call.status != "returned" or call.bad_amount:
        return 0
    if call.name == "reserve" and call.answer in (True, "reserved"):
        owed.setdefault(call.op, call.amount)
    elif call.name in ("settle", "release") or call.answer in ("settled", "bound_breached", "cancelled"):
        owed[call.op] = call.amount
    return owed.get(call.op, 0) - before
