import shutil
import sys
from pathlib import Path

import pytest

from tests.cli import adapter, harness, verify, zoo

TWO_RESERVES = ("--workload", "reserve/reserve over the cap")
# Runs the command under a filter that refuses seccomp(), as a strict container does.
WITHOUT_FILTER = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.EPERM), "seccomp")
rules.load()
os.execv(sys.executable, [sys.executable, "-m", "harness", *sys.argv[1:]])
"""


def test_a_counterexample_is_small_shows_the_source_and_replays_until_mended(tmp_path):
    guard = Path(shutil.copy(zoo("article.py"), tmp_path / "guard.py"))
    status, checks, shown = verify("guard.py:JsonFile", "race", "-x", cwd=tmp_path)
    [finding] = checks["race"]["violations"]
    assert (status, finding["kind"], finding["replay"]) == (1, "overspend", "out/race-overspend.toml")
    assert "120 admitted against a cap of 100" in shown
    assert "self.file.write_text(json.dumps(total))" in shown
    assert [moment["call"] for moment in finding["timeline"] if "call" in moment] == [
        "reserve(a, 60)",
        "reserve(b, 60)",
        "exposure()",
    ]
    assert harness("judge", finding["history"], cwd=tmp_path).returncode == 1
    assert harness("replay", "race-overspend.toml", cwd=tmp_path / "out").returncode == 1

    moved = "        for _ in range(2): self.file.stat()\n        total = self.exposure()"
    guard.write_text(guard.read_text().replace("        total = self.exposure()", moved))
    assert harness("replay", finding["replay"], cwd=tmp_path).returncode == 1

    adapter(tmp_path, "from guards import FlockRename as JsonFile")
    assert harness("replay", finding["replay"], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("check", "faulty", "mended", "advice"),
    [
        ("crash", "guard_disk_faults.py:RewritesInPlace", "guards.py:FlockRename", "killed"),
        ("power", "guard_disk_faults.py:NoFolderSync", "guards.py:FlockRename", "fsync the folder"),
        ("power", "ledger_store_faults.py:WalNormal", "ledgers.py:Wal", "a write to ledger.db-wal was lost"),
        ("faults", "guard_disk_faults.py:IgnoresAFailedSave", "guards.py:FlockRename", "disk full"),
        ("input", "guard_rule_faults.py:TakesNaN", "guards.py:FlockRename", "nan"),
        ("stress", "guard_rule_faults.py:AdmitsWhileUnderTheCap", "guards.py:FlockRename", "against a cap"),
        ("scenarios", "ledger_rule_faults.py:ClaimsTwice", "ledgers.py:Wal", "claim_after_commit"),
    ],
)
def test_each_checks_counterexample_fails_the_faulty_target_alone(check, faulty, mended, advice, tmp_path):
    status, checks, shown = verify(zoo(faulty), check, "-x", cwd=tmp_path)
    assert status == 1
    assert advice in shown
    file = checks[check]["violations"][0]["replay"]
    assert harness("replay", file, cwd=tmp_path).returncode == 1
    assert harness("replay", file, zoo(mended), cwd=tmp_path).returncode == 0


def test_a_generated_failure_shrinks_to_its_shortest_form(tmp_path):
    target = zoo("ledger_rule_faults.py:ClaimsTwice")
    _, checks, _ = verify(target, "model", "--workload", "generated sequences", cwd=tmp_path)
    calls = [
        moment for moment in checks["model"]["violations"][0]["timeline"] if moment["worker"] != "reader"
    ]
    assert [moment["call"].partition("(")[0] for moment in calls] == ["reserve", "claim", "claim"]


def test_a_failure_that_does_not_come_again_is_reported_with_its_history(tmp_path):
    source = f"""
        import os
        from guards import FlockRename
        class Target(FlockRename):
            def reserve(self, op, amount):
                if op == "full" and not os.path.exists({str(tmp_path / "once")!r}):
                    os.mkdir({str(tmp_path / "once")!r})
                    return True
                return super().reserve(op, amount)
    """
    status, checks, _ = verify(
        adapter(tmp_path, source), "model", "--workload", "large amounts", cwd=tmp_path
    )
    [finding] = checks["model"]["violations"]
    assert (status, finding["kind"], finding["reproduced"]) == (1, "overspend", False)
    assert harness("judge", finding["history"], cwd=tmp_path).returncode == 1


def test_a_baseline_lets_known_failures_through_and_no_new_one(tmp_path):
    adapter(tmp_path, "from guard_rule_faults import TakesNaN as Target")
    options = ("--workload", "NaN")
    assert verify("guard.py", "input", *options, cwd=tmp_path)[0] == 1
    (tmp_path / "report.json").rename(tmp_path / "known.json")
    assert verify("guard.py", "input", *options, "--baseline", "known.json", cwd=tmp_path)[0] == 0
    adapter(tmp_path, "from guard_rule_faults import TakesNegativeAmounts as Target")
    assert verify("guard.py", "input", "-x", "--baseline", "known.json", cwd=tmp_path)[0] == 1
    adapter(tmp_path, "from guards import FlockRename as Target")
    status, _, shown = verify("guard.py", "input", *options, "--baseline", "known.json", cwd=tmp_path)
    assert status == 0
    assert "MENDED" in shown


@pytest.mark.parametrize("option", [("--time-limit", 0.001), ("--preemptions", 1, *TWO_RESERVES)])
def test_a_search_cut_short_is_inconclusive(option, tmp_path):
    status, checks, _ = verify(zoo("guards.py:FlockRename"), "race", *option, cwd=tmp_path)
    assert (status, checks["race"]["verdict"]) == (3, "inconclusive")
    assert option[0] in checks["race"]["reason"]


def test_without_the_filter_its_checks_are_inconclusive_and_the_rest_run(tmp_path):
    command = [sys.executable, "-c", WITHOUT_FILTER]
    ended = harness("verify", "--only", "scenarios,race,crash,power,faults", cwd=tmp_path, command=command)
    assert ended.returncode == 3
    assert ended.stdout.count("the system-call filter cannot run here") == 4
    assert "PASS scenarios" in ended.stdout
    ended = harness("check", zoo("ledgers.py:Wal"), cwd=tmp_path, command=command)
    assert (ended.returncode, ended.stdout.count("INCONCLUSIVE"), ended.stdout.count("ok ")) == (3, 6, 6)


@pytest.mark.parametrize(
    "member", ["RefusesEverything", "AlwaysRaises", "Hangs", "KillsItsOwnProcess", "Exits"]
)
@pytest.mark.parametrize("check", ["race", "faults", "stress"])
def test_a_target_that_cannot_do_its_job_fails(member, check, tmp_path):
    status, checks, _ = verify(zoo(f"hostile.py:{member}"), check, "-x", "--call-timeout", 1, cwd=tmp_path)
    assert (status, checks[check]["verdict"]) == (1, "fail")


def test_a_plain_hang_calls_off_the_other_checks(tmp_path):
    status, checks, _ = verify(zoo("hostile.py:Hangs"), "input,model,race", "--call-timeout", 1, cwd=tmp_path)
    assert (status, checks["input"]["violations"][0]["kind"]) == (1, "stuck")
    assert (checks["race"]["verdict"], checks["race"]["runs"]) == ("inconclusive", 0)


@pytest.mark.parametrize(
    "option",
    [
        "verify --json guard.py/report.json",
        "verify --html guard.py",
        "check --output guard.py",
        "verify --json redis",
    ],
)
def test_a_bad_report_path_is_found_before_the_run_and_overwrites_nothing(option, tmp_path):
    (tmp_path / "guard.py").write_text("# mine")
    ended = harness(*option.split(), cwd=tmp_path)
    assert (ended.returncode, ended.stdout, (tmp_path / "guard.py").read_text()) == (2, "", "# mine")


@pytest.mark.parametrize(
    ("body", "mend"),
    [
        ("def reserve(self, op, amount): return super().reserve(op, amount), 'why'", "return True or False"),
        ("def reserve(self, op, amount): super().reserve(op, amount)", "return True or False"),
        (
            "def __init__(self, store, cap): super().__init__(__file__.rpartition('/')[0], cap)",
            "under the `store`",
        ),
    ],
)
def test_a_miswired_adapter_is_named_as_such_and_not_as_a_violation(body, mend, tmp_path):
    target = adapter(tmp_path, f"from guards import FlockRename\nclass Target(FlockRename):\n  {body}")
    ended = harness("verify", target, "--only", "input", "--jobs", 1, cwd=tmp_path)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert mend in ended.stderr


def test_a_bad_amount_is_not_blamed_for_another_fault(tmp_path):
    _, checks, _ = verify(
        zoo("guard_rule_faults.py:RefusesTheExactCap"), "input", "--workload", "NaN", cwd=tmp_path
    )
    assert [finding["kind"] for finding in checks["input"]["violations"]] == ["wrong_answer"]


def test_a_misspelt_workload_gets_a_suggestion(tmp_path):
    ended = harness("verify", "--workload", "three reserve", cwd=tmp_path)
    assert ended.returncode == 2
    assert "Did you mean 'three reserves'?" in ended.stderr


def test_replay_searches_at_the_bound_that_found_the_fault(tmp_path):
    source = "from guard_rare_races import NeedsThreePreemptions\nclass Target(NeedsThreePreemptions): pass"
    _, checks, _ = verify(
        adapter(tmp_path, source), "race", "-x", "--preemptions", 3, *TWO_RESERVES, cwd=tmp_path
    )
    moved = """
        import os
        from guard_rare_races import NeedsThreePreemptions
        class Target(NeedsThreePreemptions):
            def reserve(self, op, amount):
                os.stat(self.store), os.listdir(self.store)
                return super().reserve(op, amount)
    """
    adapter(tmp_path, moved)
    ended = harness("replay", checks["race"]["violations"][0]["replay"], cwd=tmp_path)
    assert ended.returncode == 1
    assert "run 1," not in ended.stdout


@pytest.mark.parametrize(
    ("member", "lost_data"),
    [
        ("guards.py:FlockRename", ["lost data"]),
        ("guards_postgresql.py:AdvisoryLock", ["lost data (no `create`)"]),
        ("guards_redis.py:LuaScript", []),
    ],
)
def test_a_pass_says_what_it_left_out(member, lost_data, tmp_path):
    status, _, shown = verify(
        zoo(member), "input,model,crash,power,faults", "--workload", "NaN", cwd=tmp_path
    )
    phrases = ["threads on one handle", "passing time", "nested limits", *lost_data]
    assert status == 0
    assert shown.splitlines()[-1] == f"not tried: {', '.join(phrases)}, the checks scenarios, race, stress"


def test_a_python_without_the_newer_os_functions_will_do(tmp_path):
    names = ["memfd_create", "pidfd_open", "RWF_DSYNC", "RWF_SYNC"]
    start = f"import os; [vars(os).pop(name, None) for name in {names}]; from harness.cli import main; main()"
    arguments = ("verify", zoo("article.py:JsonFile"), "--only", "race", "-x")
    ended = harness(*arguments, cwd=tmp_path, command=[sys.executable, "-c", start])
    assert (ended.returncode, "overspend" in ended.stdout) == (1, True)


def test_a_worker_that_dies_before_the_race_fails_it(tmp_path):
    workload = ("--workload", "reserve/reserve up to the cap")
    status, checks, _ = verify(zoo("hostile.py:KillsItsOwnProcess"), "race", *workload, cwd=tmp_path)
    assert (status, checks["race"]["violations"][0]["kind"]) == (1, "wrong_answer")
