import codecs
import json
import random
import re
from pathlib import Path

import pytest

from harness.errors import UsageError
from harness.judge import judge
from harness.judge.files import SIZE_LIMIT_BYTES, load_history, save_history
from tests.judge.generate import guard_history, ledger_history
from tests.judge.notation import history_of

MANUAL = (Path(__file__).parents[2] / "docs" / "judge.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.json"


def refusal(path):
    with pytest.raises(UsageError) as caught:
        load_history(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("generate", [ledger_history, guard_history])
def test_a_history_comes_back_as_it_was_saved(path, generate):
    for seed in range(100):
        history = generate(random.Random(seed))
        save_history(history, path)
        assert repr(load_history(path)) == repr(history)  # tells True from 1


@pytest.mark.parametrize("reading", [0.0, 0.1, 10**30, True, float("inf"), float("-inf"), float("nan")])
def test_an_odd_reading_keeps_its_verdict(path, reading):
    history = history_of("guard", "exposure -> 0")
    history.calls[0].answer = reading
    save_history(history, path)
    before, after = judge(history), judge(load_history(path))
    assert (before and before.kind) == (after and after.kind)


def test_the_manuals_example(path, monkeypatch, capsys):
    path.write_text(EXAMPLE)
    monkeypatch.chdir(path.parent)
    code = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    exec(code, {})
    assert capsys.readouterr().out == "overspend 120 admitted against a cap of 100\n"


def test_a_file_saved_on_windows_reads_the_same(path):
    path.write_bytes(codecs.BOM_UTF8 + EXAMPLE.replace("\n", "\r\n").encode())
    assert judge(load_history(path)).kind == "overspend"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "truncated"),
        (EXAMPLE[:90].encode(), "not a history"),
        (EXAMPLE.encode("utf-16"), "UTF-8"),
        (EXAMPLE.encode().replace(b'"A"', b'"\xff"'), "UTF-8"),
        (b"[]", "Expected `object`"),
        (b'{"calls":' + b"[" * 100_000, "not a history"),
        (b'{"format": 2, "other": 1}', "Upgrade"),
        (b'{"kind": "guard", "cap": 1, "calls": []}', "no calls"),
        (b'{"kind": "guard", "cap": 0, "calls": []}', "cap 0"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_history_is_refused(path, data, words):
    path.write_bytes(data)
    assert words in refusal(path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"anser": True}, "unknown field `anser` - at `$.calls[1]`"),
        ({"name": "claim"}, "call 1 is claim, which a guard does not have"),
        ({"end": 0}, "call 1 ends before it starts"),
        ({"start": -1}, "call 1 starts before call 0"),
        ({"op": ""}, "call 1 names no op"),
        ({"amount": 0}, "call 1 has the amount 0"),
        ({"op": "a"}, "is a repeat"),
        ({"name": "release"}, "follows no admission"),
        ({"name": "settle", "op": "a", "amount": 61}, "charges more"),
    ],
)
def test_a_call_that_cannot_be_judged_is_refused(path, change, words):
    history = json.loads(EXAMPLE)
    history["calls"][1].update(change)
    path.write_text(json.dumps(history))
    assert words in refusal(path)


def test_a_missing_or_huge_file_is_refused(path):
    assert "No such file" in refusal(path)
    with path.open("wb") as file:
        file.truncate(SIZE_LIMIT_BYTES + 1)
    assert "limit of 256 MiB" in refusal(path)


def test_a_path_that_cannot_be_written_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="cannot write it"):
        save_history(history_of("guard", "open"), tmp_path)
