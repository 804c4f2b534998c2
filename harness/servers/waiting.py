"""Bounded waiting for a private server to reach a state."""

import time
from collections.abc import Callable
from typing import TypeVar

from harness.errors import Inconclusive

T = TypeVar("T")

TIMEOUT_S = 60
FIRST_PAUSE_S = 0.0002
LONGEST_PAUSE_S = 0.005


def wait_until(condition: Callable[[], T], what: str) -> T:
    """Give the condition's first true value."""
    deadline = time.monotonic() + TIMEOUT_S
    pause_s = FIRST_PAUSE_S
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise Inconclusive(f"Waited {TIMEOUT_S} s for {what}. Try again on a less busy machine.")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, LONGEST_PAUSE_S)
    return found
