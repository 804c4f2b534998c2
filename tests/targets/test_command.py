import json
import math
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from harness.errors import UsageError
from harness.servers.waiting import wait_until
from harness.targets.command import command_class, describe_command
from harness.targets.command_program import CommandError
from harness.targets.spec import parse_command
from tests.servers.processes import is_running

ROOT = Path(__file__).parents[2]
NODE_GUARD = ["node", str(ROOT / "examples/node/guard.js")]
GUARD = {"protocol": 1, "kind": "guard", "calls": ["reserve", "exposure"]}
LEDGER = {"protocol": 1, "kind": "ledger", "calls": ["reserve", "claim", "reconcile", "exposure", "create"]}

ECHO = """
import json, os, sys, time
for line in sys.stdin:
    request = json.loads(line, parse_constant=sys.exit)
    reply = {"id": request.pop("id"), "result": request}
    if request["call"] == "describe":
        reply["result"] = json.loads(sys.argv[1])
    elif request["call"] == sys.argv[2]:
        exec(sys.argv[3])
    print(json.dumps(reply), flush=True)
"""


def echo(description=GUARD, on="", do=""):
    """A program that answers each request with the request, after running `do` for the call `on`."""
    return [sys.executable, "-S", "-c", ECHO, json.dumps(description), on, do]


def load(argv):
    return command_class(argv, json.loads(json.dumps(describe_command(argv, 30))))


def test_the_class_has_what_the_program_describes_and_no_more():
    target = load(
        echo(GUARD | {"calls": ["reserve", "exposure", "settle"], "store": "redis", "recovery_s": 2})
    )
    assert (target.store, target.idempotent, target.refunds, target.recovery_s) == ("redis", False, True, 2)
    assert {name for name in ("settle", "release", "create", "claim") if hasattr(target, name)} == {"settle"}


def test_a_ledgers_arguments_travel_by_name():
    handle = load(echo(LEDGER))("store", 100)
    intent = {
        "op": "a\nb",
        "tool": "搜索",
        "arguments": {"q": "x" * 70_000},
        "maximum": 10**12,
        "quote": "v1",
    }
    assert handle.claim(*intent.values()) == {"call": "claim", **intent}
    assert handle.reconcile("a", 0, "bill") == {
        "call": "reconcile",
        "op": "a",
        "charged": 0,
        "evidence": "bill",
    }
    with pytest.raises(ValueError, match="integer"):
        handle.reconcile("a", 20.0, "bill")


def test_bad_amounts_travel_as_standard_json():
    handle = load(echo())("store", 100)
    seen = [handle.reserve("a", amount)["amount"] for amount in (math.nan, math.inf, -math.inf, -5, 0.5)]
    assert seen == ["NaN", "Infinity", "-Infinity", -5, 0.5]


def test_each_handle_is_one_child_and_no_thread(tmp_path):
    target = load(echo(LEDGER, "create", "os.mkdir(request['store'])"))
    before, threads = set(psutil.Process().children()), threading.active_count()
    target.create(str(tmp_path / "made"), 100)
    assert (tmp_path / "made").is_dir()
    closed, dropped = target("store", 100), target("store", 100)
    assert len(set(psutil.Process().children()) - before) == 2
    assert threading.active_count() == threads
    closed.close()
    del dropped
    assert set(psutil.Process().children()) <= before


def test_an_error_reply_raises_and_the_handle_goes_on():
    handle = load(echo(on="reserve", do="reply['error'] = 'disk full'"))("store", 100)
    with pytest.raises(CommandError, match="disk full"):
        handle.reserve("a", 1)
    assert handle.exposure() == {"call": "exposure"}


@pytest.mark.parametrize(
    ("do", "cause"),
    [
        ("print('debug: here')", "'debug: here', which is not a reply"),
        ("os.write(1, b'\\xff\\x1b[2J\\n')", r"\x1b[2J"),
        ("""os.write(1, b'{"id": 2, "result": "\\xff"}\\n')""", "not a reply"),
        ("reply['id'] = 1", "the request's id was 2"),
        ("reply['reslt'] = True", "unknown field `reslt`"),
        ("reply = [True]", "Expected `object`"),
        ("while True: os.write(1, b'x' * 65536)", "longer than 67,108,864 bytes"),
    ],
)
def test_garbage_is_quoted_with_its_cause(do, cause):
    handle = load(echo(on="reserve", do=do))("store", 100)
    with pytest.raises(UsageError, match=re.escape(cause)):
        handle.reserve("a", 1)
    handle.close()


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["/no/such/program"], "Cannot start `/no/such/program`: No such file"),
        (
            ["sh", "-c", "echo no such module >&2; exit 4"],
            "status 4 before it answered describe. Its standard",
        ),
        (["sh", "-c", "echo no such $0 >&2", "module"], "\n  no such module"),
        (["sh", "-c", "kill -9 $$"], "killed by signal 9"),
        (["sh", "-c", "echo Listening"], "'Listening', which is not a reply"),
        (["sh", "-c", """echo '{"id": 1, "error": "what?"}'"""], "with the error 'what?'"),
        (echo(GUARD | {"protocol": 2}), "speaks protocol 2"),
        (echo(GUARD | {"calls": ["reserve"]}), "a guard needs exposure"),
        (echo(GUARD | {"calls": ["reserve", "exposure", "claim"]}), "a guard has no call 'claim'"),
        (echo(GUARD | {"idempotnt": True}), "unknown field `idempotnt`"),
        (echo(GUARD | {"store": "mysql"}), "'mysql'"),
    ],
)
def test_a_failed_handshake_names_its_cause(argv, cause):
    with pytest.raises(UsageError, match=re.escape(cause)):
        describe_command(argv, 30)


def test_an_empty_command_is_refused():
    with pytest.raises(UsageError, match="--command is empty"):
        parse_command(" ", Path())


def test_a_reply_without_a_line_end_gets_advice():
    with pytest.raises(UsageError, match="End each reply with a newline"):
        describe_command(["sh", "-c", "printf '{}'; sleep 600"], 0.2)


def test_silence_ends_at_the_deadline_and_leaves_no_process(tmp_path):
    pid_file = tmp_path / "pid"
    with pytest.raises(UsageError, match="did not answer describe within 1 s"):
        describe_command(["sh", "-c", 'sleep 600 & echo $! > "$0"; wait', str(pid_file)], 1)
    grandchild = int(pid_file.read_text())
    wait_until(lambda: not is_running(grandchild), "the program's child to end")


@pytest.mark.parametrize(
    ("do", "status"),
    [("sys.exit(73)", 73), ("os.kill(os.getpid(), 9)", -signal.SIGKILL), ("os.kill(os.getpid(), 15)", -15)],
)
def test_the_worker_ends_as_its_program_did(do, status):
    worker = """
import sys
from harness.targets.command import command_class, describe_command
command_class(sys.argv[1:], describe_command(sys.argv[1:], 30))("store", 100).reserve("a", 1)
"""
    assert subprocess.run([sys.executable, "-c", worker, *echo(on="reserve", do=do)]).returncode == status


def test_the_documented_conversation_is_the_node_examples(tmp_path):
    lines = (ROOT / "docs/protocol.md").read_text().splitlines()
    requests = "".join(line[2:] + "\n" for line in lines if line.startswith("> "))
    replies = [json.loads(line[2:]) for line in lines if line.startswith("< ")]
    output = subprocess.check_output(NODE_GUARD, input=requests, cwd=tmp_path, text=True)
    assert replies
    assert [json.loads(line) for line in output.splitlines()] == replies


def test_the_node_example_shares_a_budget_across_a_torn_record(tmp_path):
    target = load(NODE_GUARD)
    first, second = target(str(tmp_path), 100), target(str(tmp_path), 100)
    assert first.reserve("a", 60)
    with (tmp_path / "calls.log").open("ab") as log:
        log.write(b'\n{"op":"torn","hold":4\0\0\0')
    assert not second.reserve("b", 60)
    second.settle("a", 20)
    first.settle("a", 20)
    assert first.reserve("c", 80)
    assert second.exposure() == 100
    first.release("c")
    assert target(str(tmp_path), 100).exposure() == 20
