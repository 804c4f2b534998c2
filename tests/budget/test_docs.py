"""The examples in the ledger's pages, and the OpenAI example, run as written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from budget import Ledger
from budget.cli import main
from tests.budget.steps import dispatch
from tests.cli import ROOT
from tests.docs import examples


@pytest.mark.parametrize("page", ["ledger.md", "guarded-call.md"])
def test_python_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(examples(f"docs/{page}", "python"))
    exec(source, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", source)


def test_command_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tour, apply_bills = examples("docs/budget-command.md", "sh")
    for line in tour.splitlines():
        assert main(shlex.split(line)[1:]) == 0
    Path("bills.csv").write_text(*examples("docs/budget-command.md", "csv"))
    with Ledger.open("budget.db") as ledger:
        dispatch(ledger, "run-1", 2000)
        dispatch(ledger, "run-2", 2000)
        assert main(shlex.split(apply_bills)[1:]) == 0
        assert ledger.exposure() == 1270


def test_the_openai_example_tells_its_story_within_the_cap():
    command = [sys.executable, ROOT / "examples" / "openai_agents" / "main.py"]
    output = subprocess.check_output(command, text=True, timeout=200)
    books = re.findall(r"provider billed (\d+), exposure (\d+), cap (\d+)", output)
    timed_out, streamed, spent, billed, breached = ([int(figure) for figure in row] for row in books)
    assert timed_out[0] < timed_out[1] == 20
    assert streamed[:2] == [24, 32] and "'k' arrives at an exposure of 40" in output
    assert 100 < spent[0] == spent[1] - 8 and spent[1] <= 200
    assert billed[:2] == [spent[0], spent[0]]
    assert breached[:2] == [spent[0] + 45] * 2
    assert output.count("it needs up to 20") == 3
    assert "its answer is kept: 'ok'" in output and "'one-more' was not sent: the ledger is frozen" in output
