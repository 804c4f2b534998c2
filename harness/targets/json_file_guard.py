"""The control: a guard that loads a JSON file, checks, and saves, with nothing in between to stop a rival."""

import json
from collections.abc import Callable
from pathlib import Path


class Target:
    def __init__(self, store: str, cap: int, commit_hook: Callable[[str, int], None]) -> None:
        self.file = Path(store, "budget_state.json")
        self.cap = cap
        self.hook = commit_hook

    @staticmethod
    def create(store: str, cap: int) -> None:
        Path(store, "budget_state.json").write_text(json.dumps({"spent": 0}))

    def reserve(self, op: str, amount: int) -> bool:
        spent = self.exposure()
        self.hook("after_read", self.cap - spent)
        if spent + amount > self.cap:
            return False
        self.file.write_text(json.dumps({"spent": spent + amount}))
        return True

    def exposure(self) -> int:
        return int(json.loads(self.file.read_text())["spent"])
