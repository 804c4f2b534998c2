"""The `budget` command's arguments."""

import argparse
import re
from collections.abc import Callable
from decimal import Decimal
from typing import NoReturn

from budget.cli import commands
from budget.ledger import DEFAULT_TIMEOUT_S, Ledger
from budget.records import STATES


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise instead of printing, and leave out any misplaced URL: it may hold a password."""
        raise ValueError(re.sub(r"://\S+", "://...", message) + f" (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="budget", description="Look after a budget ledger. Amounts are in its whole units.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, run: Callable[[Ledger, argparse.Namespace], commands.Report], summary: str
    ) -> argparse.ArgumentParser:
        command = subparsers.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        _add_common(command)
        return command

    create = add("create", commands.status, "create a ledger, unless it exists on the same terms")
    create.add_argument("--cap", type=whole_number, required=True, help="the most that may be spent")
    create.add_argument("--currency", default="USD", help="a label (default: USD)")
    create.add_argument("--calls-per-minute", type=whole_number, metavar="N", help="a rate limit")

    add("status", commands.status, "show the totals, and the calls that have waited longest for a bill")

    calls = add("calls", commands.calls, "list calls, oldest first")
    calls.add_argument("--state", action="append", default=[], choices=STATES, help="only these; may repeat")
    calls.add_argument("--limit", type=whole_number, metavar="N", help="only the N oldest")

    reconcile = add("reconcile", commands.reconcile, "record one final bill")
    for name in ("op", "charged", "evidence"):
        reconcile.add_argument(name)
    _add_notation(reconcile)
    _add_file_options(add("reconcile-file", commands.reconcile_file, "record all of a CSV's bills, or none"))
    add("cancel", commands.cancel, "give back the hold of an op that was never claimed").add_argument("op")

    set_cap = add("set-cap", commands.set_cap, "change the cap")
    set_cap.add_argument("cap", type=whole_number)
    set_rate = add("set-rate", commands.set_rate, "change the limit on calls per minute")
    set_rate.add_argument("calls_per_minute", type=number_or_none, help="a number, or none")
    for command in (
        set_cap,
        set_rate,
        add("unfreeze", commands.unfreeze, "admit calls again after a breach"),
    ):
        command.add_argument("--reason", required=True, help="why, for the audit trail")

    add("audit", commands.audit, "show every freeze, unfreeze and change of a limit")
    add("check", commands.check, "recompute the totals from the stored calls")
    return parser


def _add_common(command: argparse.ArgumentParser) -> None:
    command.add_argument("location", help="a SQLite file, a postgresql:// or redis:// URL, or env:VARIABLE")
    command.add_argument("--name", default="default", help="which of the budgets there (default: default)")
    command.add_argument("--json", action="store_true", help="print JSON, for scripts")
    command.add_argument("--timeout", type=float, default=DEFAULT_TIMEOUT_S, metavar="S", help="longest wait")
    command.add_argument("--accept-data-loss", action="store_true", help="use a server that is not durable")


def _add_notation(command: argparse.ArgumentParser) -> None:
    command.add_argument("--unit", type=positive_decimal, help="one ledger unit as written, such as 0.01")
    command.add_argument("--decimal-mark", choices=(".", ","), metavar="MARK", help="'.' or ',', for 1,234")


def _add_file_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", help="a CSV file with the columns op, charged and evidence")
    for name in ("op", "charged", "evidence"):
        command.add_argument(f"--{name}-column", default=name, metavar="NAME", help=f"(default: {name})")
    command.add_argument(
        "--currency-column", metavar="NAME", help="(default: every one that shows a currency)"
    )
    _add_notation(command)
    command.add_argument("--encoding", default="utf-8", help="the file's (default: utf-8)")
    command.add_argument("--dry-run", action="store_true", help="check the bills and apply nothing")


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9_]{1,30}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def number_or_none(text: str) -> int | None:
    return None if text == "none" else whole_number(text)


def positive_decimal(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]{1,20}(\.[0-9]{1,20})?", text) or not Decimal(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero, such as 0.01")
    return Decimal(text)
