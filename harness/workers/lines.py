"""Publishes the line of the target's own code that a worker is on, for a counterexample's timeline."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any

from harness.workers.libraries import is_targets_own


def publish_lines(publish: Callable[[str], None], folder: str) -> None:
    @cache
    def is_own(filename: str, module: str) -> bool:
        beside_adapter = bool(folder) and os.path.dirname(filename) == folder
        return beside_adapter or (
            is_targets_own(module) and not module.startswith(("harness.", "__main__")) and filename[0] != "<"
        )

    def own_frame(frame: FrameType | None) -> FrameType | None:
        while frame and not is_own(frame.f_code.co_filename, str(frame.f_globals.get("__name__"))):
            frame = frame.f_back
        return frame

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if event == "call" and own_frame(frame) is not frame:
            return None
        # Files are often closed, and so flushed, only when the function that opened them has returned.
        if current := (own_frame(frame.f_back) if event == "return" else None) or frame:
            publish(f"{current.f_code.co_filename}:{current.f_lineno}")
        return trace

    threading.settrace(trace)
    sys.settrace(trace)
