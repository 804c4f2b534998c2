"""The `budget` command: the operator's side of a ledger."""

import errno
import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import TextIO

from budget.cli.commands import EXIT_BAD_INPUT, EXIT_DONE, EXIT_FAILED
from budget.cli.display import printable
from budget.cli.parser import build_parser
from budget.errors import LedgerError
from budget.ledger import Ledger

EXIT_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _print(*_run(arguments))
    except (ValueError, LedgerError) as error:
        _complain(str(error))
        return EXIT_BAD_INPUT if isinstance(error, ValueError) else EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _run(arguments: Sequence[str] | None) -> tuple[str, int]:
    """The output and the exit status."""
    try:
        with redirect_stdout(io.StringIO()) as help_text:
            options = build_parser().parse_args(arguments)
    except SystemExit:
        return help_text.getvalue().rstrip(), EXIT_DONE
    with _ledger(options) as ledger:
        report = options.run(ledger, options)
    text = json.dumps(report.data) if options.json else "\n".join(map(printable, report.lines))
    return text, report.exit_status


def _print(text: str, exit_status: int) -> int:
    try:
        _write(sys.stdout, text)
    except BrokenPipeError:  # as under `| head`
        pass
    except OSError as error:
        _complain(f"the command ran, but its output could not be written: {error.strerror}")
        return EXIT_FAILED
    return exit_status


def _complain(message: str) -> None:
    with suppress(OSError):
        _write(sys.stderr, f"budget: {printable(message)}")


def _write(stream: TextIO | None, line: str) -> None:
    if stream is None:
        raise OSError(errno.EBADF, "standard output is closed")
    try:
        print(line, file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python fails again, flushing at exit
        raise


def _ledger(options: Namespace) -> Ledger:
    location = options.location
    access = {
        "name": options.name,
        "timeout_s": options.timeout,
        "accept_data_loss": options.accept_data_loss,
    }
    if options.command != "create":
        return Ledger.open(location, **access)
    return Ledger.create(
        location, options.cap, currency=options.currency, calls_per_minute=options.calls_per_minute, **access
    )
