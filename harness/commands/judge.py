"""`judge`: judge a saved history again."""

from pathlib import Path

from harness.judge import judge
from harness.judge.files import load_history
from harness.reports.text import say


def judge_file(path: Path) -> int:
    history = load_history(path)
    violation = judge(history)
    if violation is None:
        say(f"PASS {path}: the model explains all {len(history.calls):,} calls")
        return 0
    say(f"FAIL {path}: {violation.kind}. {violation.message}")
    if violation.call is not None:
        call = history.calls[violation.call]
        what = f"{call.name} {call.op}" if call.op else call.name
        say(f"  at call {violation.call}: {what} by worker {call.worker}")
    return 1
