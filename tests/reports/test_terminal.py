import io
import os
import pty
import re
import shlex
import subprocess
import sys
import termios

import pytest
from msgspec.structs import replace

from harness.reports.terminal import Terminal
from harness.results import CheckResult, Moment
from tests.reports.samples import (
    LONG_STATEMENT,
    LOST_UPDATE,
    NOT_TRIED_LINE,
    POWER_CUT,
    STATEMENT,
    failed,
    hostile_report,
    mixed_report,
    partial_pass,
    report_of,
)


def logged(*findings):
    log = io.StringIO()
    with Terminal(log) as terminal:
        for finding in findings:
            terminal.finding("race", finding)
    return log.getvalue()


def show(report, stream):
    with Terminal(stream) as terminal:
        for name, result in report.checks.items():
            terminal.progress(name, 1, 4)
            for finding in result.violations:
                terminal.finding(name, finding)
            terminal.check(name, result)
        terminal.summary(report)


def log_of(report):
    log = io.StringIO()
    show(report, log)
    return log.getvalue()


@pytest.fixture
def on_terminal(monkeypatch):
    """What a function writes to a real terminal."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)

    def capture(write, columns=24):
        reader, writer = pty.openpty()
        termios.tcsetwinsize(writer, (24, columns))
        with open(reader, "rb") as screen, open(writer, "w") as stream:
            write(stream)
            os.write(writer, b"<end>\n")
            return b"".join(iter(lambda: screen.readline().replace(b"<end>\r\n", b"\0\n"), b"\0\n")).decode()

    return capture


@pytest.fixture
def screen_of(on_terminal):
    """The lines that a report leaves on a terminal, without their colour."""

    def capture(report, columns):
        written = on_terminal(lambda stream: show(report, stream), columns)
        return [re.sub(r".*\r\x1b\[K|\x1b\[[\d;]+m", "", line) for line in written.split("\r\n")[:-1]]

    return capture


def test_a_counterexample_on_80_columns(screen_of):
    assert screen_of(report_of(race=failed(LOST_UPDATE)), 80) == [
        "FAIL race: overspend. 120 admitted against a cap of 100 (reserve-reserve, run 4,",
        "     0.03 s)",
        "",
        "  A  reserve(a, 60)  guard.py:12  read state.json",
        "  B  reserve(b, 60)  guard.py:12  read state.json",
        "  B                  guard.py:16  write state.json  -> True (total 60)",
        "  A                  guard.py:16  write state.json  -> True (total 120, over the",
        "                     cap)",
        "  C  exposure()      -> 60 (acknowledged: 120)",
        "",
        "  guard.py:12  state = json.load(f)",
        "  guard.py:16  json.dump(state, f)",
        "",
        "  replay: budget-harness replay out/race-overspend.toml",
        "",
        "FAIL race       overspend in 1 workload (4 runs, 0.03 s)",
        "",
        "FAIL guard.py (seed 0): race failed",
        "start with: budget-harness replay out/race-overspend.toml",
    ]


def test_a_wide_terminal_shows_what_a_log_does(screen_of):
    assert screen_of(mixed_report(), 160) == log_of(mixed_report()).splitlines()


@pytest.mark.parametrize("columns", [40, 60, 80, 100])
def test_all_but_commands_fits_the_terminal_and_no_word_is_cut_or_lost(screen_of, columns):
    lines = screen_of(mixed_report(), columns)
    assert [line for line in lines if len(line) > columns and "budget-harness" not in line] == []
    assert set(" ".join(lines).split()) == set(log_of(mixed_report()).split())
    assert "  replay: budget-harness replay out/power-lost_charge.toml" in lines


def test_a_checks_line_hangs_under_its_details(screen_of):
    result = CheckResult(
        "pass", 9, 1.5, "17 corner sequences and 100 generated ones, over 3 handles with restarts"
    )
    assert screen_of(report_of(model=result), 80)[:2] == [
        "PASS model      17 corner sequences and 100 generated ones, over 3 handles with",
        "                restarts (9 runs, 1.50 s)",
    ]


def test_the_total_is_shown_where_it_moves_in_an_overspend():
    timeline = [
        Moment("A", call="reserve(a, 100)", answer="True", owed=100),
        Moment("A", call="reserve(b, 5)", answer="False", owed=100),
        Moment("A", call="reserve(c, 1)", answer="True", owed=101),
    ]
    assert logged(replace(LOST_UPDATE, timeline=timeline)).splitlines()[2:5] == [
        "  A  reserve(a, 100)  -> True (total 100)",
        "  A  reserve(b, 5)    -> False",
        "  A  reserve(c, 1)    -> True (total 101, over the cap)",
    ]
    assert "total" not in logged(replace(POWER_CUT, timeline=timeline))


def test_a_counterexample_in_full():
    assert logged(LOST_UPDATE).splitlines() == [
        "FAIL race: overspend. 120 admitted against a cap of 100 (reserve-reserve, run 4, 0.03 s)",
        "",
        "  A  reserve(a, 60)  guard.py:12  state = json.load(f)  read state.json",
        "  B  reserve(b, 60)  guard.py:12  state = json.load(f)  read state.json",
        "  B                  guard.py:16  json.dump(state, f)   write state.json  -> True (total 60)",
        "  A                  guard.py:16  json.dump(state, f)   write state.json  -> True "
        "(total 120, over the cap)",
        "  C  exposure()      -> 60 (acknowledged: 120)",
        "",
        "  replay: budget-harness replay out/race-overspend.toml",
        "",
    ]


def test_faults_and_notes_are_shown():
    log = logged(POWER_CUT)
    assert "** killed ** at write state.json\n  ** power cut **\n" in log
    assert "state.json was written and never synced\n" in log


def test_the_first_new_finding_of_a_kind_is_told_at_once_and_repeats_go_in_the_checks_line():
    findings = (
        replace(LOST_UPDATE, known=True),
        LOST_UPDATE,
        replace(LOST_UPDATE, workload="three"),
        POWER_CUT,
    )
    log = logged(*findings)
    assert re.findall(r"(?m)^\w+ race: \w+", log) == [
        "KNOWN race: overspend",
        "FAIL race: overspend",
        "FAIL race: lost_charge",
    ]
    assert log.count("C  exposure()") == log.count("replay: ") == 2
    assert "three" not in log
    assert "; repeats in `three` (4 runs" in log_of(report_of(race=failed(*findings)))


def test_a_kind_gets_one_timeline_and_each_check_its_own_notes_and_command():
    log = log_of(
        report_of(crash=failed(replace(POWER_CUT, notes=[], replay="a.toml")), power=failed(POWER_CUT))
    )
    assert log.count("C  exposure()") == 1
    assert "never synced\n  replay: budget-harness replay out/power-lost_charge.toml\n" in log


@pytest.mark.parametrize(
    ("earlier", "has_timeline"),
    [
        (LOST_UPDATE, False),
        (POWER_CUT, False),
        (replace(LOST_UPDATE, known=True), True),
        (replace(LOST_UPDATE, timeline=[]), True),
    ],
)
def test_a_stress_timeline_is_shown_only_for_want_of_another(earlier, has_timeline):
    chance = replace(LOST_UPDATE, timeline=[Moment("W1", call="reserve(op-0, 5)")], replay="stress.toml")
    log = log_of(report_of(race=failed(earlier), stress=failed(chance)))
    assert ("op-0" in log) == has_timeline
    assert "FAIL stress: overspend" in log
    assert "replay: budget-harness replay stress.toml" in log


@pytest.mark.parametrize(
    ("check", "change", "last_line"),
    [
        ("race", {}, "start with: budget-harness replay out/race-overspend.toml"),
        ("race", {"kind": "stuck"}, "start with: budget-harness replay out/power-lost_charge.toml"),
        ("race", {"known": True}, "start with: budget-harness replay out/power-lost_charge.toml"),
        ("race", {"reproduced": False}, "start with: budget-harness replay out/power-lost_charge.toml"),
        ("stress", {}, "start with: budget-harness replay out/power-lost_charge.toml"),
    ],
)
def test_the_last_line_is_the_command_to_start_from(check, change, last_line):
    report = report_of(power=failed(POWER_CUT), **{check: failed(replace(LOST_UPDATE, **change))})
    assert log_of(report).splitlines()[-1] == last_line


def test_a_run_with_nothing_new_has_nowhere_to_start():
    assert "start with" not in log_of(report_of(race=failed(replace(LOST_UPDATE, known=True))))


def test_a_finding_that_did_not_reproduce_points_to_its_history_and_hides_none_that_does():
    flaky = replace(LOST_UPDATE, reproduced=False)
    log = logged(flaky)
    assert log.count("did not reproduce") == log.count("budget-harness judge out/race-overspend.json") == 1
    assert "replay" not in log
    assert "replay: " in logged(flaky, LOST_UPDATE)


@pytest.mark.parametrize(("path", "word"), [("my out/$(x);'.toml",) * 2, ("-o/a.toml", "./-o/a.toml")])
def test_the_replay_command_survives_a_shell(path, word):
    command = logged(replace(LOST_UPDATE, replay=path)).split("replay: ")[1]
    assert shlex.split(command) == ["budget-harness", "replay", word]


def test_a_reading_is_never_rounded():
    log = logged(replace(LOST_UPDATE, timeline=[Moment("A", owed=10**12, exposure=10**12 - 0.25)]))
    assert "-> 999999999999.75 (acknowledged: 1000000000000)" in log


def test_a_long_timeline_fits_a_screen():
    calls = [Moment("A", call=f"reserve(op{n}, 1)", answer="x" * 10_000) for n in range(5000)]
    log = logged(replace(LOST_UPDATE, timeline=calls))
    assert "... 4,960 lines left out" in log
    assert "reserve(op4999, 1)" in log
    assert len(log) < 20_000


def test_verdict_lines_and_summary():
    lines = log_of(mixed_report()).splitlines()
    assert lines[:2] == [
        "N/A  scenarios  the target is a guard",
        "PASS model      200 sequences of up to 30 calls (200 runs, 1.50 s; raised OSError x3)",
    ]
    assert "FAIL race       overspend in 2 workloads; repeats in `three` (4 runs, 0.03 s)" in lines
    assert lines[-5:] == [
        "INCONCLUSIVE faults     no fault fired",
        "",
        "MENDED race: stuck in first-open no longer fails",
        "FAIL guard.py (seed 0): race, power failed; faults could not decide; 1 check passed; "
        "1 failure known from the baseline",
        "start with: budget-harness replay out/race-overspend.toml",
    ]


def test_an_undecided_workload_behind_a_known_failure_is_named():
    result = failed(replace(LOST_UPDATE, known=True), workloads={"three": "inconclusive"})
    assert "INCONCLUSIVE race       overspend in 1 workload, 1 known; undecided: three" in log_of(
        report_of(race=result)
    )


def test_nothing_applied_is_said():
    log = log_of(report_of(scenarios=CheckResult("not_applicable")))
    assert log.endswith("INCONCLUSIVE guard.py (seed 0): nothing applied to this target\n")


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_hostile_text_stays_text_in_any_encoding(encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    show(hostile_report(), stream)
    log = stream.buffer.getvalue().decode(encoding)
    assert all(line.isprintable() for line in log.split("\n"))
    assert r"\x1b[2J" in log


def test_a_terminal_gets_colour_and_a_live_line_that_fits_and_is_erased(on_terminal):
    screen = on_terminal(lambda stream: show(report_of(race=CheckResult("pass")), stream))
    assert screen.startswith("race [#####............\r\x1b[K\x1b[1;32mPASS\x1b[0m race\r\n")


def test_no_color(on_terminal, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    screen = on_terminal(lambda stream: show(report_of(race=CheckResult("pass")), stream))
    assert "\r\x1b[KPASS race" in screen
    assert screen.count("\x1b") == 1


def test_an_interrupt_leaves_no_live_line(on_terminal):
    def interrupted(stream):
        with pytest.raises(KeyboardInterrupt), Terminal(stream) as terminal:
            terminal.progress("race", 0, 0)
            raise KeyboardInterrupt
        stream.write("\n")
        stream.flush()

    assert on_terminal(interrupted).endswith("\r\x1b[K\r\n")


def test_start_up_loads_no_report_library():
    code = (
        "import sys, harness.settings;"
        "from harness.reports import baseline, files, terminal, verdict;"
        "print([name for name in ('rich', 'jinja2', 'xml', 'difflib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "[]\n"


def test_what_was_not_tried_is_directly_under_the_verdict():
    assert log_of(partial_pass()).splitlines()[-2:] == [
        "PASS guard.py (seed 0): 1 check passed",
        NOT_TRIED_LINE,
    ]
    assert "not tried" not in log_of(mixed_report())


def test_a_long_statement_is_whole_and_moves_no_other_row(screen_of):
    lines = logged(LONG_STATEMENT).splitlines()
    assert lines.pop(2).endswith(f"  {STATEMENT}  -> True")
    assert lines == logged(LOST_UPDATE).splitlines()
    screen = screen_of(report_of(race=failed(LONG_STATEMENT)), 80)
    assert max(map(len, screen)) <= 80
    assert STATEMENT in " ".join(" ".join(screen).split())
