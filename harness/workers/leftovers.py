"""Tells whether a run has left any trace in a worker, so that only a spotless one serves another run.

Starting a process costs several times what a run does. But a global that the target has changed, or a file
or thread that it still holds, would make the next run differ from one in a new process.
"""

import enum
import gc
import operator
import os
import sys
from collections.abc import Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

from harness.workers.family import holdings
from harness.workers.libraries import is_targets_own

MAX_OBJECTS = 50_000
_CONSTANT = (str, bytes, int, float, type(None), CodeType, ModuleType, BuiltinFunctionType, enum.Enum)


class Leftovers:
    """Watches all that the given modules can reach without passing through another module's code."""

    def __init__(self, modules: Iterable[str]) -> None:
        names = set(modules)
        self._objects: list[object] = [vars(sys.modules[name]) for name in names]
        seen = {id(vars(module)) for module in list(sys.modules.values()) if isinstance(module, ModuleType)}
        for holder in self._objects:
            for item in gc.get_referents(holder):
                is_foreign = isinstance(item, type | FunctionType) and item.__module__ not in names
                if id(item) not in seen and not is_foreign and not isinstance(item, _CONSTANT):
                    seen.add(id(item))
                    self._objects.append(item)
            if len(self._objects) > MAX_OBJECTS:
                break
        # State that is kept in C, such as a counter's or a lock's, shows only in the repr.
        self._opaque = [
            item for item in self._objects if type(item).__module__ in ("itertools", "_thread", "array")
        ]
        self._opaque += [item for item in self._objects if type(item) is bytearray]
        self._contents = gc.get_referents(*self._objects)
        self._reprs = list(map(repr, self._opaque))
        self._holdings: object = None
        self._module_count = len(sys.modules)

    def note_holdings(self) -> None:
        """Call in the worker, before the target runs."""
        self._holdings = self._process_state()

    def exist(self) -> bool:
        contents = gc.get_referents(*self._objects)
        return (
            len(self._objects) > MAX_OBJECTS
            or len(contents) != len(self._contents)
            or any(map(operator.is_not, contents, self._contents))
            or list(map(repr, self._opaque)) != self._reprs
            or self._process_state() != self._holdings
            or self._has_new_modules()
        )

    def _has_new_modules(self) -> bool:
        """What the target imports only when it runs is not being watched."""
        count = self._module_count
        late = list(sys.modules)[count:] if len(sys.modules) > count else []
        return any(is_targets_own(name) and not name.startswith("harness.") for name in late)

    @staticmethod
    def _process_state() -> object:
        return holdings(), os.getcwd()
