"""The reduced search must find every outcome of the plain one. REDUCTION_EXAMPLES=500 tries more programs."""

import os
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from harness.scenario.format import Action, Scenario
from tests.search.outcomes import searcher

PROGRAMS = Path(__file__).with_name("programs.py")
JOURNAL, WAL = 1, 2


def examples(count):
    wanted = int(os.environ.get("REDUCTION_EXAMPLES", 0))
    return settings(
        max_examples=wanted or count,
        derandomize=not wanted,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # the programs are short, and each try is two searches
    )


@pytest.fixture(scope="module")
def files():
    with searcher(f"{PROGRAMS}:Files") as search:
        yield search


@pytest.fixture(scope="module")
def sqlite():
    with searcher(f"{PROGRAMS}:Sqlite") as search:
        yield search


def compare(search, programs, preemptions, before="", cap=1):
    """Race the programs, after each worker has run the one `before`. Gives the number of outcomes."""
    workers = "ABC"[: len(programs)]
    calls = [Action(name, "reserve", f"{name}: {programs[n]}", n + 1) for n, name in enumerate(workers)]
    actions = [
        *(Action(name, "reserve", f"{name} before: {before}", 9) for name in workers if before),
        Action(together=calls, schedule=[]),
        *(Action(name, "exposure") for name in workers),
    ]
    scenario = Scenario(kind="guard", cap=cap, actions=actions)
    plain, _ = search(scenario, prune=False, preemptions=preemptions)
    reduced, _ = search(scenario, prune=True, preemptions=preemptions)
    assert not any("raised" in ending for ending in plain)
    assert [ending for ending in plain if ending not in reduced] == []
    assert reduced == plain
    return len(plain)


def line(*choices):
    """One word from each of the choices, which are separated by bars."""
    return st.tuples(*(st.sampled_from(choice.split("|")) for choice in choices)).map(" ".join)


def racing(program):
    return st.sampled_from([2, 2, 2, 3]).flatmap(lambda count: st.tuples(*[program] * count))


def file_programs(*lines):
    # No step that ends a call is ever pruned, so a sleep comes last.
    return racing(
        st.lists(st.one_of(lines), min_size=1, max_size=3).map(lambda each: "; ".join([*each, "sleep"]))
    )


NAME = "a|b|d/a"
ON_DATA = [
    line("read|write", "f", "|0|2"),
    line("empty f|fstat f|truncate a|sleep"),
    line("open f", "a|b", "plain|create|new|empty|append"),
]
ON_NAMES = [
    line("rename|link", NAME, NAME),
    line("unlink|exists|retry unlink", NAME),
    line("mkdir d|rmdir d|retry mkdir d|listdir|fstat f"),
    line("|retry", "open f", NAME, "plain|new|empty"),
]


def on_locks(function, slot):
    return [
        line(function, slot, "shared|exclusive", "|wait"),
        line("retry", function, slot, "shared|exclusive"),
        line(function, slot, "off"),
        line("close", slot),
    ]


FILE_PROGRAMS = st.one_of(
    file_programs(*ON_DATA),
    file_programs(*ON_NAMES),
    file_programs(*on_locks("flock", "l"), ON_DATA[0]),
    file_programs(*on_locks("lockf", "f|g"), ON_DATA[0]),
    file_programs(*on_locks("flock|lockf", "f|g")),
    file_programs(*ON_DATA, *ON_NAMES, *on_locks("flock|lockf", "f|l")),
)


FILE_CASES = {
    "a second look after a sleep": ("read f 0; sleep; read f 0; sleep", "write f 0"),
    "four looks in a row": ("exists b; exists b; exists b; exists b", "link a b"),
    "a write that fills a gap": ("read f 1; write f 0; sleep", "write f 2; read f 0"),
    "an append that names a place": ("open f a append; write f 5; write g 0; sleep", "read f 1; read f 0"),
    "an unlock after a failed lock": (
        "flock f exclusive; flock g shared; empty f; flock f off; write f 0; sleep",
        "flock f shared; read f 0",
    ),
    "both kinds of lock on one file": (
        "flock f exclusive; lockf f shared; empty f; flock f off; write f 0; sleep",
        "flock f shared; read f 0",
    ),
    "a close that drops a lock": (
        "lockf f exclusive; empty f; close g; write f 0; sleep",
        "lockf f shared; read f 0",
    ),
    "a rename under a look": ("empty f; rename a b; write f 0; sleep", "exists a; read f 0"),
}


@pytest.mark.parametrize("case", FILE_CASES)
def test_known_programs_on_files(files, case):
    assert compare(files, FILE_CASES[case], 1) > 1


def test_a_step_through_a_link_meets_a_change_of_its_target(files):
    programs = ["empty f; unlink a; write f 0; sleep", "read f 0; open g s plain"]
    assert compare(files, programs, 1, "symlink a s") > 1


@examples(15)
@given(programs=FILE_PROGRAMS)
def test_generated_programs_on_files(files, programs):
    assert compare(files, programs, 2)


STATEMENT = line("select|update|insert")
TRANSACTION = st.tuples(
    line("begin", "deferred|immediate|exclusive"),
    st.lists(st.one_of(STATEMENT, line("select|update|peek")), max_size=2),
    line("commit|rollback"),
).map(lambda parts: "; ".join([parts[0], *parts[1], parts[2]]))
BESIDE_SQLITE = line("peek|copy")
SQLITE_PROGRAMS = racing(
    st.lists(st.one_of(STATEMENT, TRANSACTION, STATEMENT, BESIDE_SQLITE), min_size=1, max_size=2).map(
        "; ".join
    )
)


def compare_on_sqlite(search, programs, journal, timeout_s, is_kept, preemptions=1):
    if is_kept:
        return compare(search, programs, preemptions, f"connect {timeout_s}; keep", journal)
    return compare(search, [f"connect {timeout_s}; {each}" for each in programs], preemptions, cap=journal)


SQLITE_CASES = {
    "a reader meets a commit": (("update", "select"), JOURNAL, 0, True),
    "a writer meets the write lock": (("update", "update"), WAL, 0, True),
    "a writer waits": (("update", "update"), WAL, 5, True),
    "a reader meets the recovery of a log": (("select", "select"), WAL, 0, False),
    "a close drops the locks": (("begin immediate; peek; update; commit", "update"), JOURNAL, 0, True),
    "a copy is made during a commit": (("insert", "copy; select"), JOURNAL, 0, True),
}


@pytest.mark.parametrize("case", SQLITE_CASES)
def test_known_programs_on_sqlite(sqlite, case):
    assert compare_on_sqlite(sqlite, *SQLITE_CASES[case]) > 1


@examples(5)
@given(
    programs=SQLITE_PROGRAMS,
    journal=st.sampled_from([JOURNAL, WAL]),
    timeout_s=st.sampled_from([0, 5]),
    is_kept=st.booleans(),
)
def test_generated_programs_on_sqlite(sqlite, programs, journal, timeout_s, is_kept):
    # A kept connection to a log makes the fewest steps. With others, a deeper search takes minutes.
    is_short = is_kept and journal == WAL and not timeout_s and sum(each.count(";") for each in programs) < 2
    programs = programs if is_short else programs[:2]
    assert compare_on_sqlite(sqlite, programs, journal, timeout_s, is_kept, 2 if is_short else 1)
