"""A history as it stood at an earlier moment."""

from msgspec.structs import replace

from harness.history import History


def until(history: History, moment: int) -> History:
    """Later calls are left out and running ones count as interrupted. Calls keep their indexes."""
    calls = [
        call if call.end <= moment else replace(call, status="killed", answer=None)
        for call in history.calls
        if call.start <= moment
    ]
    return replace(history, calls=calls)
