"""Effects that no source models. The first one ends the run: a pass would say nothing about it."""

from collections import defaultdict
from typing import NoReturn

from harness.errors import Unmodelled

_MEND = "Keep the state in plain files under `store`, or on the server that `store` names."


def refuse(what: str) -> NoReturn:
    raise Unmodelled(f"the target {what}, which the harness cannot order or fail. {_MEND}")


class Effects:
    """What one run's workers did besides their steps."""

    def __init__(self) -> None:
        self.workers: set[int] = set()
        self.has_unseen_steps = False  # such as reads through a mapping, so steps only seem independent
        self.has_timers = False  # so a signal may end a wait for a lock
        self._changed_by: dict[str, set[int]] = defaultdict(set)
        self._seen_by: dict[str, set[int]] = defaultdict(set)

    def share(self, worker: int, what: str, *, changes: bool = False, sees: bool = False) -> None:
        """Something that is not modelled carries state only if one worker changes it and another sees it.
        So logs, settings and a worker's private locks are harmless."""
        changed_by, seen_by = self._changed_by[what], self._seen_by[what]
        if changes:
            changed_by.add(worker)
        if sees:
            seen_by.add(worker)
        if changed_by and seen_by and len(changed_by | seen_by) > 1:
            refuse(what)
