import os
from pathlib import Path

import pytest

from harness.errors import UsageError
from harness.results import CHECKS
from harness.settings import Settings, load_settings


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes the table into a pyproject.toml that is two folders above the current one."""
    (tmp_path / "src" / "app").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "src" / "app")

    def write(table):
        (tmp_path / "pyproject.toml").write_text(f"[tool.budget-harness]\n{table}\n")

    write("")
    return write


def test_defaults(project):
    assert load_settings({"seed": None, "only": None}) == Settings()
    assert Settings().checks == list(CHECKS)


def test_the_command_line_is_laid_over_the_file(project):
    project("seed = 7\njobs = 3\ntime-limit = 60\nfail-fast = true\npreemptions = 3\ncall-timeout = 2")
    settings = load_settings({"seed": 0, "jobs": None, "preemptions": 0, "call_timeout": "0.5"})
    assert settings == Settings(
        seed=0, jobs=3, time_limit=60, fail_fast=True, preemptions=0, call_timeout=0.5
    )


def test_every_field_is_an_option(project):
    values = {"only": ["race"], "skip": ["crash"], "fail_fast": True}
    values |= dict.fromkeys(("seed", "jobs", "time_limit", "call_timeout", "preemptions"), 5)
    for field in Settings.__struct_fields__:
        value = values.get(field, "text")
        assert getattr(load_settings({field: value}), field) == value


def test_paths_in_the_file_are_relative_to_it(project):
    project('baseline = "ci/known.json"\nout = "/var/found"\ngolden = "golden.json"')
    settings = load_settings({"golden": "mine.json"})
    assert (settings.baseline, settings.out, settings.golden) == (
        "../../ci/known.json",
        "/var/found",
        "mine.json",
    )


@pytest.mark.parametrize(
    ("stored", "settled"),
    [
        ("guard.py", "../../guard.py"),
        ("lib/guard.py:Mine", "../../lib/guard.py:Mine"),
        ("app.guard:Mine", "app.guard:Mine"),
        ("redis", "redis"),
    ],
)
def test_a_file_target_is_relative_to_the_file(project, stored, settled):
    project(f'target = "{stored}"')
    assert load_settings({}).target == settled


def test_the_files_of_a_command_are_relative_to_the_file(project, tmp_path):
    (tmp_path / "my guard.js").touch()
    project("""command = "node 'my guard.js' --quiet" """)
    assert load_settings({}).command == f"node '{tmp_path}/my guard.js' --quiet"
    assert load_settings({}, tmp_path).command == "node 'my guard.js' --quiet"


def test_a_target_and_a_command_override_each_other(project):
    project('command = "node guard.js"')
    assert load_settings({"target": "guard.py"}) == Settings(target="guard.py")
    project('target = "guard.py"')
    assert load_settings({"command": "node guard.js"}) == Settings(command="node guard.js")


@pytest.mark.parametrize(
    ("table", "given", "checks"),
    [
        ('skip = ["power", "race"]', {"only": "race, Model"}, ["model", "race"]),
        ('only = ["power", "race"]', {"skip": ["race"]}, ["power"]),
        ('only = "power,race"', {"only": ["input,crash", "model"]}, ["input", "model", "crash"]),
        ("", {"only": "race,crash", "skip": "race"}, ["crash"]),
    ],
)
def test_choosing_checks(project, table, given, checks):
    project(table)
    assert load_settings(given).checks == checks


def test_only_the_nearest_file_counts(project):
    project("seed = 7")
    Path("pyproject.toml").write_text('[project]\nname = "app"\n')
    assert load_settings({}).seed == 0


def test_a_file_saved_on_windows(project):
    Path("pyproject.toml").write_bytes(b"\xef\xbb\xbf[tool.budget-harness]\r\nseed = 7\r\n")
    assert load_settings({}).seed == 7


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("time_limit = 5", "no option 'time_limit'. Did you mean 'time-limit'?"),
        ("zzz = 5", "Choose from target, command"),
        ('skip = ["stres"]', "no check 'stres'. Did you mean 'stress'?"),
        ("jobs = 0", "jobs must be a whole number from 1"),
        ("jobs = true", "jobs must be"),
        ("seed = 1.5", "seed must be"),
        ("time-limit = nan", "time-limit must be"),
        ("call-timeout = inf", "call-timeout must be"),
        ("preemptions = -1", "preemptions must be"),
        ('out = ""', "out must be a path"),
        ('out = "a\\u0000"', "out must be a path"),
        ("only = [1]", "only must be a list of check names"),
        ('target = "redis"\ncommand = "x"', "Both a target and a command"),
        ('command = "node \'x"', "No closing quotation"),
        ('command = " "', "empty"),
        ("seed = ", "line 2"),
        ("[tool.budget_harness]", "Rename"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(project, tmp_path, table, message):
    project(table)
    with pytest.raises(UsageError) as raised:
        load_settings({})
    assert str(raised.value).startswith(f"{tmp_path / 'pyproject.toml'}: ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"only": ""}, "no check ''"),
        ({"only": "races"}, "Did you mean 'race'?"),
        ({"time_limit": 0}, "time-limit must be a number of seconds above 0"),
        ({"target": "redis", "command": "x"}, "Both"),
        ({"json": "report", "html": "./report"}, "the same file"),
    ],
)
def test_a_bad_command_line(project, given, message):
    with pytest.raises(UsageError) as raised:
        load_settings(given)
    assert message in str(raised.value)


def test_a_path_need_not_be_utf8(project):
    name = os.fsdecode(b"caf\xe9.py")
    assert load_settings({"target": name}).target == name
