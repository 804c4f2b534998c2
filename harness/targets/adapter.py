"""Imports an adapter and checks its shape. This runs in worker processes, never in the command."""

import importlib
import importlib.util
import inspect
import math
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, get_args

from harness.calls import CALLS
from harness.errors import Inconclusive, UsageError
from harness.history import Kind
from harness.targets.spec import StoreKind, TargetSpec, Traits


def load_class(spec: TargetSpec) -> Any:
    if spec.folder:
        _put_first(spec.folder)
    try:
        module = _import_file(spec.file) if spec.file else importlib.import_module(spec.module)
    except Inconclusive:
        raise
    except BaseException as error:  # sys.exit() at import is a broken adapter too
        raise UsageError(_import_failure(spec, error)) from None
    target = getattr(module, spec.class_name, None)
    if not isinstance(target, type):
        raise UsageError(
            f"{spec.label}: it has no class {spec.class_name}. Define it, or name one after a colon."
        )
    return target


def describe(target: Any, label: str) -> Traits:
    kind: Kind = "ledger" if hasattr(target, "claim") or hasattr(target, "reconcile") else "guard"
    calls = [name for name, call in CALLS[kind].items() if call.required or getattr(target, name, None)]
    for name in calls:
        method = "__init__" if name == "open" else name
        _check_method(target, method, CALLS[kind][name].parameters, f"{label}: a {kind} needs")
    store: Any = getattr(target, "store", "directory")
    if store not in get_args(StoreKind):
        raise UsageError(f"{label}: store is {store!r}. Use one of: {', '.join(get_args(StoreKind))}.")
    recovery_s = getattr(target, "recovery_s", 0)
    if not isinstance(recovery_s, int | float) or not 0 <= recovery_s < math.inf:
        raise UsageError(f"{label}: recovery_s is {recovery_s!r}. Give a number of seconds, 0 or more.")
    return Traits(
        kind=kind,
        calls=tuple(name for name in calls if name != "open"),
        store=store,
        idempotent=bool(getattr(target, "idempotent", False)),
        refunds=bool(getattr(target, "refunds", True)),
        recovery_s=float(recovery_s),
        commit_hook="commit_hook" in inspect.signature(target.__init__).parameters,
    )


def _check_method(target: Any, name: str, parameters: tuple[str, ...], needs: str) -> None:
    method = getattr(target, name, None)
    wanted = f"{name}({', '.join(parameters if name == 'create' else ('self', *parameters))})"
    if not callable(method) or method is object.__init__:
        raise UsageError(f"{needs} the method {wanted}. Add it to {target.__name__}.")
    if inspect.iscoroutinefunction(method):
        raise UsageError(f"{needs} a plain {wanted}, not an async one. Wrap it with asyncio.run().")
    takes_self = inspect.isfunction(inspect.getattr_static(target, name))
    if takes_self and name == "create":
        raise UsageError(f"{needs} {wanted} as a static method. Put @staticmethod above it.")
    if inspect.isfunction(method):
        signature = inspect.signature(method)
        hook = {"commit_hook": None} if name == "__init__" and "commit_hook" in signature.parameters else {}
        try:
            signature.bind(*[None] * (takes_self + len(parameters)), **hook)
        except TypeError:
            raise UsageError(f"{needs} {wanted}, not {name}{signature}. Change it.") from None


def _put_first(folder: str) -> None:
    """Let files in the folder win over packages of the same name that this process has already loaded."""
    sys.path.insert(0, folder)
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names or package == "__main__":
            continue
        path = os.path.join(folder, package)
        shadowed = os.path.isfile(path + ".py") or os.path.isfile(os.path.join(path, "__init__.py"))
        if shadowed and not (getattr(module, "__file__", None) or "").startswith(path):
            del sys.modules[name]


def _import_file(path: str) -> ModuleType:
    # Under a name of its own, so that an adapter called queue.py replaces no loaded module.
    loader = SourceFileLoader("budget_harness_adapter", path)
    found = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert found is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(found)
    loader.exec_module(module)
    return module


def _import_failure(spec: TargetSpec, error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == spec.module.partition(".")[0]:
        return (
            f"{spec.label}: no such module. Use sqlite, postgresql, redis, FILE.py[:Class] or module:Class."
        )
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.file]
    line = f" at line {frames[-1].lineno}" if frames else ""
    mend = "Mend it so that Python can import it."
    if isinstance(error, ModuleNotFoundError):
        mend = "Install that package beside budget-harness."
    return f"{spec.label}: failed to import{line}: {type(error).__name__}: {error}. {mend}"
