"""The `budget` command: the operator's side of a ledger."""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from budget.cli.commands import EXIT_BAD_INPUT, EXIT_NO_LEDGER
from budget.cli.display import printable
from budget.cli.parser import build_parser
from budget.errors import LedgerError
from budget.ledger import Ledger

EXIT_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = build_parser().parse_args(arguments)
        with _ledger(options) as ledger:
            report = options.run(ledger, options)
    except (ValueError, LedgerError) as error:
        print(f"budget: {printable(str(error))}", file=sys.stderr)
        return EXIT_BAD_INPUT if isinstance(error, ValueError) else EXIT_NO_LEDGER
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    try:
        print(
            json.dumps(report.data) if options.json else "\n".join(map(printable, report.lines)), flush=True
        )
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(report.exit_status)


def _ledger(options: Namespace) -> Ledger:
    location = options.location
    if location.startswith("env:"):  # keeps a password out of `ps` and the shell's history
        variable = location.removeprefix("env:")
        if not variable.isidentifier():  # as after `env:$URL`, so it is not shown
            raise ValueError("env: takes the name of an environment variable, not its value")
        if not (location := os.environ.get(variable)):
            raise ValueError(f"the environment variable {variable} is not set")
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
