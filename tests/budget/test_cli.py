"""The `budget` command, and the bill files that it reads."""

import json
import os
import subprocess
import sys

import pytest

from budget import Ledger
from budget.cli import bill_file, main
from tests.budget.steps import dispatch, reserve


@pytest.fixture
def budget(capsys):
    def run(*arguments):
        exit_status = main([str(argument) for argument in arguments])
        return exit_status, "".join(capsys.readouterr())

    return run


def test_an_operators_day(budget, location, monkeypatch):
    monkeypatch.setenv("LEDGER", location)

    def ask(command, *arguments, exit_status=0):
        seen, text = budget(command, "env:LEDGER", "--name", "team", "--json", *arguments)
        assert seen == exit_status, text
        return json.loads(text)

    assert ask("create", "--cap", 100, "--currency", "EUR")["remaining"] == 100
    with Ledger.open(location, name="team") as ledger:
        dispatch(ledger, "older", 30)
        dispatch(ledger, "newer", 20)
        reserve(ledger, "idle", 10)
    status = ask("status")
    assert (status["unknown"], status["reserved"]) == ({"calls": 2, "held": 50}, {"calls": 1, "held": 10})
    assert [call["op"] for call in ask("calls", "--state", "unknown")] == ["older", "newer"]
    assert ask("cancel", "idle")["outcome"] == "cancelled"
    assert ask("cancel", "older", exit_status=1)["outcome"] == "dispatched"
    assert ask("reconcile", "older", "0.05", "e1", "--unit", "0.01")["outcome"] == "settled"
    assert ask("reconcile", "newer", 21, "e2", exit_status=1)["outcome"] == "bound_breached"
    assert ask("unfreeze", "--reason", "mended")["frozen"] is False
    assert ask("set-cap", 200, "--reason", "more")["remaining"] == 174
    assert ask("set-rate", 5, "--reason", "slower")["calls_per_minute"] == 5
    assert ask("set-rate", "none", "--reason", "faster")["calls_per_minute"] is None
    assert [entry["reason"] for entry in ask("audit")][1:] == ["mended", "more", "slower", "faster"]
    assert ask("check") == {"consistent": True, "problems": []}


def test_tables_align_and_show_control_characters_as_text(budget, path, file_ledger):
    dispatch(file_ledger, "\x1b[2J\n", 5)
    dispatch(file_ledger, "预算", 10)
    lines = budget("calls", path)[1].splitlines()
    assert [line[:36] for line in lines] == [
        "op         state    tool    maximum ",
        "\\x1b[2J\\n  unknown  search        5 ",
        "预算       unknown  search       10  -",
    ]
    assert "unknown    2, holding 15" in budget("status", path)[1]


def test_an_ascii_terminal_gets_escapes(path, file_ledger):
    dispatch(file_ledger, "é")
    command = [sys.executable, "-m", "budget", "calls", path]
    output = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"}, timeout=60)
    assert b"\\xe9" in output


@pytest.mark.parametrize("line", ["status $1 >/dev/full", "status $1 >&-", "--help >/dev/full"])
def test_output_that_cannot_be_written_gets_one_clear_line(path, file_ledger, line):
    command = ["sh", "-c", f'"$0" -m budget {line}', sys.executable, path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "its output could not be written" in done.stderr


@pytest.mark.parametrize(
    ("line", "exit_status", "message"),
    [
        ("status {path}.missing", 3, "there is no ledger 'default'"),
        ("create {path} --cap 5", 2, "was created with cap 100, not 5"),
        ("create {path} --cap 1.5", 2, "not a whole number"),
        ("set-cap {path} 5", 2, "--reason"),
        ("unfreeze {path}", 2, "--reason"),
        ("reconcile {path} a 0.5 e", 2, "--unit"),
        ("reconcile-file {path} {path}.csv", 2, "No such file"),
        ("status env:NO_SUCH_LEDGER", 2, "NO_SUCH_LEDGER is not set"),
        ("status env:redis://:hunter2@127.0.0.1/0", 2, "not its value"),
        ("redis://:hunter2@127.0.0.1/0 status", 2, "invalid choice"),
    ],
)
def test_a_mistake_gets_one_clear_line(budget, path, file_ledger, line, exit_status, message):
    seen, text = budget(*line.format(path=path).split())
    assert (seen, text.count("\n"), message in text, "hunter2" in text) == (exit_status, 1, True, False)


@pytest.fixture
def apply_bills(budget, path):
    """Apply a file to a ledger with two unknown calls; give the exit status, the output and the charges."""
    with Ledger.create(path, cap=10**6) as ledger:
        dispatch(ledger, "a", 5000)
        dispatch(ledger, "é", 5000)

        def apply(text, options="", encoding="utf-8"):
            file = path.with_name("bills.csv")
            file.write_bytes(text.encode(encoding))
            answer = budget("reconcile-file", path, file, *options.split())
            return *answer, [call["charged"] for call in ledger.calls()]

        yield apply


CLEAN = "op,charged,evidence\na,20,x\né,1250,y\n"


@pytest.mark.parametrize(
    "file",
    [
        (CLEAN,),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"),),
        (CLEAN.replace("\n", "\r"),),
        (CLEAN.replace(",", "\t"), "--encoding utf-16", "utf-16"),
        (CLEAN + CLEAN,),
        ('\ufeffop,charged,evidence\na,20,x\n\ufeff"op",charged,evidence\né,1250,y\n',),
        ("\ufeffop,charged,evidence\na,20,x\ufeffop,charged,evidence\né,1250,y",),
        ("op,charged,evidence,BillingCurrency,CostInPricingCurrency\na,20,x,USD,3.5\né,1250,y,USD,9\n",),
        ("op,charged,evidence,Concurrency\na,20,x,high\né,1250,y,low\n",),
        (
            "op,charged,evidence,BillingCurrency,PricingCurrency\na,20,x,USD,JPY\né,1250,y,USD,JPY\n",
            "--currency-column BillingCurrency",
        ),
        ('Bills, "March\n\nEVIDENCE ; Op;Charged;;\n;;;;\n x ;"a"; 20;;\n\ny;é;1 250;;',),
        ("op,charged,evidence,currency\na,0.2,x,usd\né,12.500000,y,USD\n", "--unit 0.01"),
        ("op;charged;evidence\na;0,20;x\né;12,50;y\n", "--unit 0.01"),
        ('op,charged,evidence\na,20,x\né,"1,250",y\n', "--decimal-mark ."),
        ("op;charged;evidence\na;20,00;x\né;1.250,00;y\n", "--decimal-mark , --unit 1"),
        (
            "Request ID,Cost,Line\na,20,x\né,1250,y\n",
            "--op-column request_id --charged-column cost --evidence-column line",
        ),
    ],
)
def test_a_file_as_people_save_it_applies_and_applies_again_without_harm(apply_bills, file):
    for total in (1270, 0):
        exit_status, text, charges = apply_bills(*file)
        assert (exit_status, charges) == (0, [20, 1250])
        assert f"new charges come to {total}\n" in text


@pytest.mark.parametrize(
    ("last_row", "options", "exit_status", "message"),
    [
        ("é,12.50,y", "", 2, "--unit"),
        ("é,12.00,y", "", 2, "--unit"),
        ("é,0.1250,y", "--unit 0.01", 2, "never rounded"),
        ("é,0.1000000000000000000000000000000001,y", "--unit 0.01", 2, "never rounded"),
        ("é,1.250,y", "--unit 0.001", 2, "--decimal-mark"),
        ('é,"12,50",y', "--unit 0.01 --decimal-mark .", 2, "not a plain number"),
        ("é,1,250,y", "", 2, "4 cells under 3 columns"),
        ("é,1250", "", 2, "2 cells under 3 columns"),
        ("é,1.25E+03,y", "", 2, "exponent"),
        ("é,,y", "", 2, "not a plain number"),
        ("é,-5,y", "", 2, "not a plain number"),
        ("é,$5,y", "", 2, "not a plain number"),
        ("é,1000000000001,y", "", 2, "10**12"),
        ("Total,20,", "", 2, "evidence must be"),
        ('é,5,"y', "", 2, "broken CSV"),
        ("nobody,5,y", "", 1, "no such op"),
        ("é,5,x", "", 1, "another op's bill has this evidence"),
        ("a,21,x", "", 1, "already has another bill"),
    ],
)
def test_one_bad_line_stops_the_whole_file(apply_bills, last_row, options, exit_status, message):
    seen, text, charges = apply_bills(f"op,charged,evidence\na,2,x\n{last_row}\n", options)
    assert (seen, charges) == (exit_status, [None, None])
    assert text.startswith("line 3: ") and message in text


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (("",), "no header line"),
        (("a,20,x\n",), "no header line"),
        (("op,charged,Charged,evidence\na,1,2,x\n",), "two columns"),
        (("op,charged,evidence,currency\na,20,x,EUR\n",), "the currency is 'EUR'"),
        *(
            ((f"op,charged,evidence,{column}\na,20,x,JPY\n",), "the currency is 'JPY'")
            for column in ("BillingCurrency", "Currency Code", "lineItem/CurrencyCode", "CCY", "Unit")
        ),
        (("op,charged,evidence,currency_code\na,20,x,392\n",), "the currency is '392'"),
        (("op,charged,evidence,BillingCurrency\na,20,x,392\n",), "the currency is '392'"),
        (("op,cost_jpy,evidence\na,20,x\n", "--charged-column cost_jpy"), "not in the ledger's currency"),
        ((CLEAN, "", "cp1252"), "--encoding"),
        ((CLEAN + "a,20,x\n",), "more than 2 bills"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(apply_bills, monkeypatch, file, message):
    monkeypatch.setattr(bill_file, "MAX_BILLS", 2)
    exit_status, text, charges = apply_bills(*file)
    assert (exit_status, message in text, charges) == (2, True, [None, None])


def test_a_dry_run_applies_nothing_and_a_breach_is_recorded_and_reported(apply_bills):
    assert apply_bills(CLEAN, "--dry-run")[::2] == (0, [None, None])
    exit_status, text, charges = apply_bills(CLEAN.replace("1250", "5001"), "--json")
    assert (exit_status, json.loads(text)["breaches"], charges) == (1, ["é"], [20, 5001])
