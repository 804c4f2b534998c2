"""Names a target without importing it, and describes one that a worker has imported."""

import os
import shlex
from pathlib import Path
from typing import Literal

from msgspec import Struct

from harness.errors import UsageError
from harness.history import Kind

StoreKind = Literal["directory", "postgresql", "redis"]
_REFERENCE = {"sqlite": "OnSqlite", "postgresql": "OnPostgresql", "redis": "OnRedis"}


class TargetSpec(Struct, frozen=True):
    label: str  # as the user wrote it
    file: str = ""
    module: str = ""
    class_name: str = "Target"
    folder: str = ""  # searched first for imports
    command: tuple[str, ...] = ()


class Traits(Struct, frozen=True):
    kind: Kind
    calls: tuple[str, ...]  # every method that it has, `create` included
    store: StoreKind
    idempotent: bool
    refunds: bool
    recovery_s: float
    commit_hook: bool

    def offers(self, call: str | None) -> bool:
        return call in (*self.calls, "open", "restart", "wipe")


CONTROL = TargetSpec("the JSON-file guard", module="harness.targets.json_file_guard")


def parse_target(text: str, base: Path) -> TargetSpec:
    """Paths in `text` are relative to `base`."""
    if reference := _REFERENCE.get(text.lower()):
        return TargetSpec(text.lower(), module="harness.targets.reference", class_name=reference)
    if "://" in text:  # never echoed: a URL can hold a password
        raise UsageError(
            "a URL is not a target: the harness starts its own servers. Use postgresql or redis."
        )
    source, _, class_name = text.rpartition(":")
    if not source or not class_name.isidentifier():
        source, class_name = text, "Target"
    if source.lower().endswith(".py"):
        file = os.path.abspath(base / source)
        if not os.path.isfile(file):
            raise UsageError(
                f"{source}: no such file. Check the path, or write one with `budget-harness init`."
            )
        return TargetSpec(text, file=file, class_name=class_name, folder=os.path.dirname(file))
    if not all(part.isidentifier() for part in source.split(".")):
        raise UsageError(
            f"{text}: not a target. Use {', '.join(_REFERENCE)}, FILE.py[:Class] or module:Class."
        )
    return TargetSpec(text, module=source, class_name=class_name, folder=os.path.abspath(base))


def is_file_target(text: str) -> bool:
    """Whether it is FILE.py[:Class], and so depends on the folder that it is read from."""
    return ".py:" in f"{text.lower()}:"


def parse_command(text: str, base: Path) -> TargetSpec:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--command: {error}. Mend the quoting.") from None
    if not words:
        raise UsageError('--command is empty. Give a program, as in --command "node ledger.js".')
    # Workers run in a folder of their own, where a relative path would name nothing.
    command = [
        os.path.abspath(base / word) if ("/" in word or place > 0) and _names_file(base, word) else word
        for place, word in enumerate(words)
    ]
    return TargetSpec(text, command=tuple(command), folder=os.path.abspath(base))


def relative_to(spec: TargetSpec, folder: Path) -> tuple[str, list[str]]:
    """The target and the command, written so that they can move together with a file in `folder`."""
    if spec.command:
        inside = os.path.join(spec.folder, "")
        return "", [
            os.path.join(".", os.path.relpath(word, folder)) if word.startswith(inside) else word
            for word in spec.command
        ]
    return (f"{os.path.relpath(spec.file, folder)}:{spec.class_name}" if spec.file else spec.label), []


def _names_file(base: Path, word: str) -> bool:
    return os.path.isfile(base / word) or ("/" in word and os.path.exists(base / word))
