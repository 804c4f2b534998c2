"""Turn a `--command` program into an ordinary adapter class."""

import os
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO, Annotated, Any, NoReturn

import msgspec

from harness.calls import CALLS
from harness.errors import UsageError
from harness.history import Kind
from harness.targets.command_program import CommandError, Program
from harness.targets.spec import StoreKind

PROTOCOL = 1
STDERR_TAIL_BYTES = 2000
STDERR_TAIL_LINES = 10
_SILENCE_ADVICE = "End each reply with a newline, and flush the output"
ATTRIBUTES = ("store", "idempotent", "refunds", "recovery_s")


class Description(msgspec.Struct, forbid_unknown_fields=True):
    protocol: int
    kind: Kind
    calls: list[str]
    store: StoreKind = "directory"
    idempotent: bool = False
    refunds: bool = True
    recovery_s: Annotated[float, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.protocol != PROTOCOL:
            raise ValueError(f"it speaks protocol {self.protocol}, and this harness speaks {PROTOCOL}")
        known = CALLS[self.kind].keys() - {"open"}
        if unknown := sorted(set(self.calls) - known):
            raise ValueError(f"a {self.kind} has no call {unknown[0]!r}, only {', '.join(sorted(known))}")
        if missing := sorted(name for name in known - set(self.calls) if CALLS[self.kind][name].required):
            raise ValueError(f"a {self.kind} needs {' and '.join(missing)} in `calls`")


def describe_command(argv: list[str], timeout_s: float) -> dict[str, Any]:
    """Run the program briefly to learn what it offers. The result is plain data for `command_class`."""
    with tempfile.TemporaryDirectory(prefix="budget-harness-") as folder, tempfile.TemporaryFile() as stderr:
        with closing(Program(argv, cwd=folder, stderr=stderr, process_group=0)) as program:
            try:
                with deadline(timeout_s):
                    result = program.ask("describe", {"protocol": PROTOCOL})
                return msgspec.structs.asdict(msgspec.convert(result, Description))
            except TimeoutError:
                problem = f"did not answer describe within {timeout_s:g} s. {_SILENCE_ADVICE}"
            except EOFError:
                problem = f"{how_it_ended(program, timeout_s)} before it answered describe"
            except CommandError as error:
                problem = f"answered describe with the error {str(error)!r}"
            except msgspec.ValidationError as error:
                problem = f"gave a wrong description: {error}"
            finally:
                with suppress(ProcessLookupError, PermissionError):  # macOS says EPERM for a group of zombies
                    os.killpg(program.process.pid, signal.SIGKILL)
        raise UsageError(f"`{program.name}` {problem}.{stderr_tail(stderr)}")


@contextmanager
def deadline(timeout_s: float) -> Iterator[None]:
    def expire(*_: object) -> NoReturn:
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, timeout_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def how_it_ended(program: Program, timeout_s: float) -> str:
    try:
        status = program.process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        return "closed its output"
    return f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"


def stderr_tail(stderr: IO[bytes]) -> str:
    stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - STDERR_TAIL_BYTES))
    lines = stderr.read().decode(errors="replace").strip().splitlines()[-STDERR_TAIL_LINES:]
    return "\n  ".join([" Its standard error ends with:", *lines]) if lines else ""


def command_class(argv: list[str], description: dict[str, Any]) -> type:
    """The adapter class for a described program. Each handle runs one process of it."""

    class Command:
        def __init__(self, store: str, cap: int) -> None:
            self._program = Program(argv)
            self.close = weakref.finalize(self, self._program.close)
            try:
                ask_or_die(self._program, "open", {"store": store, "cap": cap})
            except Exception:
                self.close()
                raise

    def create(store: str, cap: int) -> None:
        with closing(Program(argv)) as program:
            ask_or_die(program, "create", {"store": store, "cap": cap})

    for name in ATTRIBUTES:
        setattr(Command, name, description[name])
    for call in description["calls"]:
        setattr(Command, call, staticmethod(create) if call == "create" else proxy(description["kind"], call))
    return Command


def proxy(kind: Kind, call: str) -> Callable[..., Any]:
    def method(handle: Any, *values: object) -> Any:
        if kind == "ledger" and any(isinstance(value, float) and value.is_integer() for value in values):
            # Bad input to a ledger, but one that JSON cannot express: the program would see a valid integer.
            raise ValueError("an amount must be an integer")
        return ask_or_die(handle._program, call, dict(zip(CALLS[kind][call].parameters, values, strict=True)))

    method.__name__ = call
    return method


def ask_or_die(program: Program, call: str, arguments: dict[str, object]) -> Any:
    """Silence has no limit here, because the harness puts its own deadline on every call."""
    try:
        return program.ask(call, arguments)
    except EOFError:
        status = program.process.wait()
    # End this worker as its program ended, so that the harness sees a target that died.
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if status >= 0 else 128 - status)
