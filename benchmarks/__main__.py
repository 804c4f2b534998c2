"""Every benchmark, or those named. A ratio above 1 is in our favour. Exits 1 if a goal is missed."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import check, frontrun, verify
from benchmarks.rows import Row, show
from benchmarks.timing import PEERS, ROOT, Stopwatch, WrongResult

PARTS: dict[str, Callable[[Stopwatch], Iterator[Row]]] = {
    "check.article": check.article,
    "check.servers": check.servers,
    "check.many": check.many,
    "frontrun.counterexample": frontrun.counterexample,
    "frontrun.coverage": frontrun.coverage,
    "verify.counterexample": verify.counterexample,
    "verify.reference": verify.reference,
    "verify.others": verify.others,
    "verify.commands": verify.commands,
}
PROGRAMS = ("judge", "ledger")  # these measure memory too, so each runs in an interpreter of its own


def goals_hold(name: str, repeats: int | None) -> bool:
    if name in PROGRAMS:
        return subprocess.call([sys.executable, "-m", f"benchmarks.{name}"], cwd=ROOT) == 0
    with tempfile.TemporaryDirectory(prefix="budget-bench-") as folder:
        try:
            return show(PARTS[name](Stopwatch(Path(folder), repeats)))
        except WrongResult as error:
            print(f"NO FIGURE: {error}")
            return False


def main() -> int:
    names = [*PARTS, *PROGRAMS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"one of these, or its first word: {', '.join(names)}"
    )
    parser.add_argument("--repeats", type=int, metavar="N", help="of each timed command (default: 3 to 9)")
    options = parser.parse_args()
    if options.repeats is not None and options.repeats < 1:
        parser.error("--repeats must be at least 1")
    chosen = []
    for section in options.sections:
        matches = [name for name in names if section in (name, name.partition(".")[0])]
        if not matches:
            parser.error(f"no such section: {section}. Choose from {', '.join(names)}")
        chosen += matches

    for folder in (ROOT / "budget", ROOT / "harness", PEERS):
        compileall.compile_dir(
            folder, quiet=1
        )  # as an install would, so that neither side is timed compiling
    short = []
    for name in dict.fromkeys(chosen or names):
        print(f"\n== {name}", flush=True)
        if not goals_hold(name, options.repeats):
            short.append(name)
    print(f"\nShort of a goal or a figure: {', '.join(short)}" if short else "\nEvery goal holds.")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
