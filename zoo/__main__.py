"""Print the zoo's members against the checks. The exit status is 1 if any verdict is a surprise."""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness.results import CHECKS
from zoo.members import ZOO, Member, load_members
from zoo.visit import visit, visit_faults

CELLS = {"pass": "pass", "fail": "FAIL", "inconclusive": "?", "not_applicable": "n/a"}
CELL_WIDTH = 10


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m zoo", description=__doc__)
    parser.add_argument("names", nargs="*", help="only the members whose name contains one of these")
    parser.add_argument("--members", type=Path, default=ZOO, metavar="FILE", help="another list of members")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--must-fail", action="store_true", help="only the checks that must fail a member")
    scope.add_argument("--listed", action="store_true", help="only the checks whose verdict zoo.toml fixes")
    scope.add_argument("--correct", action="store_true", help="only the correct members, at one preemption")
    parser.add_argument("--seeds", type=int, default=0, metavar="N", help="seeds 1 to N, not the default one")
    parser.add_argument("--replays", type=int, default=0, metavar="N", help="replay counterexamples N times")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the reports and counterexamples here")
    return parser


def chosen_checks(member: Member, options: argparse.Namespace) -> list[str]:
    if options.correct and not member.is_correct:
        return []
    if options.must_fail:
        return list(member.fails)
    return member.listed_checks if options.listed and not member.is_correct else list(CHECKS)


def row(name: str, cells: list[str], name_width: int) -> str:
    return " ".join([name.ljust(name_width), *(cell.ljust(CELL_WIDTH) for cell in cells)])


def lines_for(options: argparse.Namespace, out: Path, name_width: int, member: Member) -> list[str]:
    """The member's row, and then its surprises. Seeds that disagree share a cell."""
    seeds: list[int | None] = list(range(1, options.seeds + 1)) or [None]
    checks = chosen_checks(member, options)
    folder = out / member.name.replace(":", "-")
    tour = (
        partial(visit_faults, member)
        if options.must_fail
        else partial(visit, member, checks, shallow=options.correct)
    )
    visits = {
        seed: tour(folder / str(seed or ""), seed, options.replays if seed == seeds[0] else 0)
        for seed in seeds
    }
    cells = [
        "/".join(sorted({CELLS[each.verdicts[check]] for each in visits.values() if check in each.verdicts}))
        for check in CHECKS
    ]
    surprises = [
        f"  SURPRISE{f' with seed {seed}' if seed else ''}: {surprise}"
        for seed, each in visits.items()
        for surprise in each.surprises
    ]
    return [row(member.name, [cell or "." for cell in cells], name_width), *surprises]


def main() -> int:
    parser = argument_parser()
    options = parser.parse_args()
    members = [
        member
        for member in load_members(options.members)
        if any(name in member.name for name in options.names or [""]) and chosen_checks(member, options)
    ]
    if not members:
        parser.error(f"that leaves no member to run: {options.members} lists them")
    name_width = max(len(member.name) for member in members)
    print(row("", list(CHECKS), name_width))
    surprises = 0
    with tempfile.TemporaryDirectory(prefix="zoo-") as scratch:
        out = (options.out or Path(scratch)).absolute()
        # One more than the cores, since some members mostly wait.
        with ThreadPoolExecutor((os.cpu_count() or 1) + 1) as pool:
            for lines in pool.map(partial(lines_for, options, out, name_width), members):
                print(*lines, sep="\n", flush=True)
                surprises += len(lines) - 1
    print(f"\nMembers: {len(members)}. Surprises: {surprises}.")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
