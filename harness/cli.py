"""The `budget-harness` command. Each subcommand imports what it needs, so that all start quickly."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from harness.errors import Inconclusive, UsageError
from harness.reports.text import say
from harness.results import CHECKS
from harness.settings import REPORTS, Settings, load_settings

_TARGET_HELP = "sqlite (the default), postgresql, redis, FILE.py[:Class] or module:Class"
_STATUSES = "exit status: 0 pass, 1 violation or mismatch, 2 wrong usage or broken adapter, 3 inconclusive"


def main() -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        status = _run(_parser().parse_args())
    except UsageError as error:
        status = _complain("error", error, 2)
    except Inconclusive as error:
        status = _complain("inconclusive", error, 3)
    except KeyboardInterrupt:
        status = _complain("interrupted", "every process that the run started is gone.", 130)
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    os._exit(status)  # all output is flushed as it is written, and tearing the modules down takes 10 ms


def _run(given: argparse.Namespace) -> int:
    if given.action == "init":
        from harness.starter import write_starter

        write_starter(given.file, "ledger" if given.ledger else "guard")
        say(f"Wrote {given.file}. Put your own code in it, then run: budget-harness verify {given.file}")
        return 0
    if given.action == "judge":
        from harness.commands.judge import judge_file

        return judge_file(given.file)
    settings = load_settings({name: getattr(given, name, None) for name in Settings.__struct_fields__})
    if given.action == "check":
        from harness.commands.check import check

        only = [name for names in given.names or [] for name in names.split(",")]
        return check(settings, only, given.output, update=given.update)
    if given.action == "replay":
        from harness.commands.replay import replay

        return replay(given.file, settings, target_given=bool(given.target or given.command))
    from harness.commands.verify import verify

    return verify(settings)


def _complain(what: str, message: object, status: int) -> int:
    first, *more = str(message).split("\n")
    for line in (f"budget-harness: {what}: {first}", *more):
        say(line, sys.stderr)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="budget-harness",
        description="Can this budget ledger overspend or lose a charge when processes race and crash?",
        epilog=_STATUSES,
    )
    actions = parser.add_subparsers(dest="action", required=True, metavar="COMMAND")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(
            name, help=summary, description=summary, epilog=_STATUSES, allow_abbrev=False
        )

    check = action("check", "run the scenarios and compare them with the golden file")
    _add_target(check, _TARGET_HELP)
    _add_suite(check)
    check.add_argument("--only", dest="names", action="append", metavar="A,B", help="these scenarios")
    check.add_argument("--output", type=Path, metavar="FILE", help="write what was seen")
    check.add_argument("--update", action="store_true", help="rewrite the golden file")

    verify = action("verify", "run every check that applies")
    _add_target(verify, _TARGET_HELP)
    option = verify.add_argument
    option("--only", action="append", metavar="A,B", help=f"these checks: {', '.join(CHECKS)}")
    option("--skip", action="append", metavar="A,B", help="all checks but these")
    option("--workload", metavar="NAME", help="only this workload of those checks")
    option("--seed", metavar="N", help="for generated sequences, samples and stress (default: 0)")
    option("--time-limit", metavar="S", help="stop after this long; the rest is inconclusive")
    option("--preemptions", metavar="N", help="the bound of `race` for two workers (default: 2)")
    option("-x", "--fail-fast", action="store_true", default=None, help="stop at a new failure")
    option("--baseline", metavar="FILE", help="an earlier --json report, whose failures are known")
    option("--out", metavar="DIR", help="where counterexamples go (default: out)")
    for report in REPORTS:
        option(f"--{report}", metavar="FILE", help=f"write the {report} report")
    _add_suite(verify)

    replay = action("replay", "run a saved counterexample again")
    replay.add_argument("file", type=Path, metavar="FILE")
    _add_target(replay, "default: the one that the file names")

    action("judge", "judge a saved history again").add_argument("file", type=Path, metavar="FILE")

    init = action("init", "write a working adapter to start from")
    init.add_argument(
        "file", type=Path, nargs="?", default=Path("guard.py"), metavar="FILE", help="default: guard.py"
    )
    init.add_argument("--ledger", action="store_true", help="with claim and reconcile, not a plain guard")
    return parser


def _add_target(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("target", nargs="?", metavar="TARGET", help=meaning)
    parser.add_argument("--command", metavar='"PROGRAM ARGS"', help="a target that speaks JSON lines")
    parser.add_argument("--call-timeout", metavar="S", help="a call that takes longer is stuck (default: 10)")


def _add_suite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenarios", metavar="DIR", help="your own scenarios, in place of the twelve")
    parser.add_argument("--golden", metavar="FILE", help="their golden file (default: DIR/results.json)")
    parser.add_argument("--jobs", metavar="N", help="how many runs go on at once")
