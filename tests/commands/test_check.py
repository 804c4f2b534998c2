import json
import shutil

import pytest

from tests.cli import ROOT, adapter, harness, zoo

GOLDEN = ROOT / "results" / "results.json"
# By scenario: outcomes, exposure, and the states of the calls.
PUBLISHED = {
    "concurrent_admission": ({"reserved": 3, "budget_exceeded": 5}, 90, {"reserved": 3}),
    "unsafe_check_then_spend": ({"admitted": 2}, 60, None),
    "reserve_before_commit": ({}, 0, {}),
    "reserve_after_commit": ({}, 60, {"reserved": 1}),
    "claim_before_commit": ({"reserved": 1, "claimed": 1}, 60, {"reserved": 1}),
    "claim_after_commit": ({"reserved": 1, "not_claimed": 1}, 60, {"unknown": 1}),
    "settle_before_commit": ({"reserved": 1, "claimed": 1}, 60, {"unknown": 1}),
    "settle_after_commit": ({"reserved": 1, "claimed": 1, "replayed": 1}, 20, {"settled": 1}),
    "unknown_keeps_maximum": ({"reserved": 1, "claimed": 1, "budget_exceeded": 1}, 60, {"unknown": 1}),
    "final_bill_releases_difference": (
        {"reserved": 2, "claimed": 1, "settled": 1},
        100,
        {"settled": 1, "reserved": 1},
    ),
    "verified_zero_bill": ({"reserved": 1, "claimed": 1, "settled": 1}, 0, {"settled": 1}),
    "provider_bound_violation": (
        {"reserved": 1, "claimed": 1, "bound_breached": 1, "frozen": 1},
        120,
        {"settled": 1},
    ),
}
THIRTEENTH = """
story = "A cancelled call makes room."
steps = [
  { call = "reserve", op = "a", amount = 60 },
  { call = "cancel", op = "a" },
  { worker = "B", call = "reserve", op = "b", amount = 100 },
]
"""


def test_the_golden_file_holds_the_published_results():
    golden = json.loads(GOLDEN.read_text())
    assert {name: (e["outcomes"], e["exposure"], e.get("states")) for name, e in golden.items()} == PUBLISHED
    assert {name for name, entry in golden.items() if entry.get("exit_code") == 73} == {
        name for name in PUBLISHED if name.endswith("_commit")
    }
    control, breach = golden["unsafe_check_then_spend"], golden["provider_bound_violation"]
    assert (control["free_when_read"], control["admitted"]) == ([100, 100], 120)
    assert (breach["remaining"], breach["frozen"]) == (-20, True)


@pytest.mark.parametrize("store", ["sqlite", "postgresql", "redis"])
def test_every_store_gives_the_golden_file_byte_for_byte(store, tmp_path):
    ended = harness("check", store, "--output", "seen.json", cwd=tmp_path)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert (tmp_path / "seen.json").read_bytes() == GOLDEN.read_bytes()


@pytest.mark.parametrize("ledger", ["Wal", "RollbackExtra", "AppendOnly"])
def test_the_harness_finds_the_commit_points_of_a_ledger_without_a_hook(ledger, tmp_path):
    ended = harness("check", zoo(f"ledgers.py:{ledger}"), cwd=tmp_path)
    assert (ended.returncode, ended.stdout.splitlines()[-1]) == (
        0,
        "12 of 12 scenarios match the golden file.",
    )


def test_a_mismatch_names_the_scenario_and_the_field(tmp_path):
    ended = harness(
        "check",
        zoo("ledger_rule_faults.py:ZeroBillKeepsTheMaximum"),
        "--only",
        "verified_zero_bill",
        cwd=tmp_path,
    )
    assert ended.returncode == 1
    assert "verified_zero_bill: exposure: expected 0, seen 60" in ended.stdout


def test_a_hook_that_is_never_called_does_not_pass(tmp_path):
    source = """
        from ledgers import Wal
        class Target(Wal):
            def __init__(self, store, cap, commit_hook=None):
                super().__init__(store, cap)
    """
    ended = harness("check", adapter(tmp_path, source), cwd=tmp_path)
    assert ended.returncode == 1
    assert ended.stdout.count("was never reached") == 6


def test_an_adapter_may_wrap_its_own_budget_py_and_print(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    adapter(folder, "from ledgers import WalWithHook as Books\nprint('{ loading')\n", "budget.py")
    adapter(folder, "OURS = True\n", "harness.py")
    source = "import budget, harness\nassert harness.OURS\nclass Target(budget.Books): pass\n"
    ended = harness("check", adapter(folder, source, "adapter.py"), cwd=tmp_path)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "loading" not in ended.stdout


def test_a_budget_py_in_the_current_folder_is_not_the_reference_ledger(tmp_path):
    (tmp_path / "budget.py").write_text("raise SystemExit\n")
    assert harness("check", "--only", "verified_zero_bill", cwd=tmp_path).returncode == 0


def test_a_user_adds_a_scenario_with_a_golden_file_of_their_own(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thirteenth.toml").write_text(THIRTEENTH)
    options = ("--scenarios", "mine", "--golden", "golden.json")
    missing = harness("check", *options, cwd=tmp_path)
    assert missing.returncode == 1
    assert "the golden file is missing" in missing.stdout
    assert harness("check", *options, "--update", cwd=tmp_path).returncode == 0
    entry = json.loads((tmp_path / "golden.json").read_text())["thirteenth"]
    assert (entry["outcomes"], entry["exposure"]) == ({"reserved": 2, "cancelled": 1}, 100)
    assert harness("check", *options, cwd=tmp_path).returncode == 0
    assert (
        harness("check", zoo("ledger_rule_faults.py:CancelKeepsTheHold"), *options, cwd=tmp_path).returncode
        == 1
    )


def test_a_missing_and_an_extra_scenario_both_fail(tmp_path):
    folder = shutil.copytree(ROOT / "scenarios", tmp_path / "mine")
    (folder / "verified_zero_bill.toml").rename(folder / "renamed.toml")
    ended = harness("check", "--scenarios", folder, "--golden", GOLDEN, cwd=tmp_path)
    assert ended.returncode == 1
    assert "verified_zero_bill: it is in the golden file, but there is no such scenario" in ended.stdout
    assert "renamed: the golden file has no entry" in ended.stdout


def test_an_update_keeps_the_golden_file_when_the_target_raises(tmp_path):
    golden = shutil.copy(GOLDEN, tmp_path)
    source = (
        "from ledgers import WalWithHook\nclass Target(WalWithHook):\n  def claim(self, *a): raise OSError\n"
    )
    assert (
        harness("check", adapter(tmp_path, source), "--golden", golden, "--update", cwd=tmp_path).returncode
        == 1
    )
    assert (tmp_path / "results.json").read_bytes() == GOLDEN.read_bytes()


def test_nothing_applies_to_a_guard(tmp_path):
    ended = harness("check", zoo("guards.py:FlockRename"), cwd=tmp_path)
    assert ended.returncode == 3
    assert "nothing applied" in ended.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import nowhere_to_be_found", "line 3: ModuleNotFoundError"),
        ("class Target(", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import os; os._exit(0)", "ended the process"),
        ("import time; time.sleep(60)", "did not finish"),
        ("class Other: pass", "no class Target"),
        ("from ledgers import Wal\nclass Target(Wal): claim = None", "needs the method claim(self, op, tool"),
        (
            "from guards import FlockRename as F\nclass Target(F): exposure = 3",
            "needs the method exposure(self)",
        ),
        (
            "from guards import FlockRename as F\nclass Target(F):\n  def reserve(self, n): ...",
            "not reserve(self, n)",
        ),
        (
            "from guards import FlockRename as F\nclass Target(F):\n  async def exposure(self): ...",
            "not an async",
        ),
        (
            "from guards import FlockRename as F\nclass Target(F):\n  def create(store, cap): ...",
            "@staticmethod",
        ),
        ("from guards import FlockRename as F\nclass Target(F): store = 'mysql'", "store is 'mysql'"),
    ],
)
def test_a_broken_adapter_exits_2_with_the_file_and_the_cause(source, message, tmp_path):
    timeout_s = 0.2 if "sleep" in source else 10
    ended = harness("check", adapter(tmp_path, source), "--call-timeout", timeout_s, cwd=tmp_path)
    assert ended.returncode == 2
    assert message in ended.stderr
    assert "guard.py" in ended.stderr
    assert len(ended.stderr.splitlines()) == 1


def test_a_url_is_refused_without_showing_its_password(tmp_path):
    ended = harness("check", "postgresql://me:hunter2@localhost/db", cwd=tmp_path)
    assert ended.returncode == 2
    assert "hunter2" not in ended.stderr


def test_a_run_that_matches_its_golden_entry_is_still_judged(tmp_path):
    (tmp_path / "mine").mkdir()
    calls = [f'{{ call = "reserve", op = "{op}", amount = 60 }}' for op in "ab"]
    (tmp_path / "mine/two.toml").write_text(f'kind = "guard"\nsteps = [{", ".join(calls)}]')
    (tmp_path / "mine/results.json").write_text('{"two": {"outcomes": {"admitted": 2}, "exposure": 120}}')
    target = zoo("guard_rule_faults.py:AdmitsWhileUnderTheCap")
    for command in (["check"], ["check", "--update"], ["verify", "--only", "scenarios"]):
        ended = harness(*command, target, "--scenarios", "mine", cwd=tmp_path)
        assert (ended.returncode, "overspend. 120 admitted" in ended.stdout) == (1, True)


def test_a_fault_that_never_comes_is_no_pass(tmp_path):
    (tmp_path / "mine").mkdir()
    call = '{ call = "reserve", op = "a", amount = 60, fault = { kind = "io_error", at = 999 } }'
    (tmp_path / "mine/late.toml").write_text(f"format = 2\nsteps = [{call}]")
    (tmp_path / "mine/results.json").write_text('{"late": {"outcomes": {"reserved": 1}, "exposure": 60}}')
    ended = harness("check", "--scenarios", "mine", cwd=tmp_path)
    assert (ended.returncode, "it never came" in ended.stdout) == (3, True)
