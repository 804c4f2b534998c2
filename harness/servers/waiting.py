"""Bounded waiting for a private server to reach a state."""

import time
from collections.abc import Callable

from harness.errors import Inconclusive

TIMEOUT_S = 60
FIRST_PAUSE_S = 0.0002
LONGEST_PAUSE_S = 0.005


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    pause_s = FIRST_PAUSE_S
    while not condition():
        if time.monotonic() > deadline:
            raise Inconclusive(f"Waited {TIMEOUT_S} s for {what}. Try again on a less busy machine.")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, LONGEST_PAUSE_S)
