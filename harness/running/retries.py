"""Tells a worker that is waiting for another, in a retry loop, from one that is getting somewhere."""

from harness.gate.access import Access

_MAX_SLEEPS = 5  # even if every try looks new, as with random names
_MAX_STEPS = 2000
_MAX_PERIOD = 24
_TRIES = frozenset({"lock", "create", "open", "mkdir", "link", "stat", "send", "list"})


class Retries:
    """Follows one stretch of a worker's steps, during which no other worker moves."""

    def __init__(self, *, has_waited: bool) -> None:
        self._signatures: list[tuple[str, str, int]] = []
        self._last_seen: dict[tuple[str, str, int], int] = {}
        self._sleeps = 0
        self._has_waited = has_waited
        self._news_since_sleep = True

    def record(self, access: Access) -> None:
        signature = access.signature
        if access.action == "sleep":
            self._sleeps += 1
            self._news_since_sleep = False
        elif signature not in self._last_seen:
            self._news_since_sleep = True
        self._last_seen[signature] = len(self._signatures)
        self._signatures.append(signature)

    def is_repeat(self, access: Access) -> bool:
        """Whether the step only tries again what came before the last sleep."""
        return self._sleeps > 0 and not self._news_since_sleep and access.signature in self._last_seen

    def is_waiting(self, access: Access) -> bool:
        """Whether a worker that has come to this step can get no further by itself."""
        if access.action == "sleep":
            tried_again = self._has_waited and bool(self._signatures)
            return tried_again or not self._news_since_sleep or self._sleeps >= _MAX_SLEEPS
        return access.action in _TRIES and not self._sleeps and self._is_spinning(access)

    def _is_spinning(self, access: Access) -> bool:
        steps = self._signatures
        period = len(steps) - self._last_seen.get(access.signature, -_MAX_PERIOD - 1)
        if len(steps) >= _MAX_STEPS:
            return True
        if period > _MAX_PERIOD or len(steps) < 3 * period:
            return False
        return steps[-period:] == steps[-2 * period : -period] == steps[-3 * period : -2 * period]
