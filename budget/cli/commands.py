"""What each subcommand does with an open ledger."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from budget import rules
from budget.cli.amounts import Notation
from budget.cli.bill_file import Columns, read_bills
from budget.cli.display import moment, table
from budget.ledger import Ledger
from budget.records import RESERVED, UNKNOWN, Outcome

EXIT_DONE, EXIT_REFUSED, EXIT_BAD_INPUT, EXIT_FAILED = range(4)
SHOWN_UNKNOWN_CALLS = 5
SHOWN_PROBLEMS = 20

_MEANINGS = {
    Outcome.SETTLED: "the bill is recorded",
    Outcome.REPLAYED: "this bill was recorded before",
    Outcome.BOUND_BREACHED: "the bill is above the call's maximum; it is recorded, and the ledger is frozen",
    Outcome.MISSING: "the ledger has no such op",
    Outcome.CONFLICT: "the op already has another bill",
    Outcome.NOT_DISPATCHED: "the op was never claimed, so it cannot have a bill",
    Outcome.EVIDENCE_CONFLICT: "another op's bill has this evidence",
    Outcome.CANCELLED: "the op holds nothing and can never be claimed",
    Outcome.DISPATCHED: "the op was claimed; only its final bill can release the hold",
}


class Report(NamedTuple):
    data: object  # for --json
    lines: Iterable[str]  # for people
    exit_status: int = EXIT_DONE


def status(ledger: Ledger, options: Namespace) -> Report:
    data = ledger.status()
    open_calls = ledger.calls(RESERVED, UNKNOWN)
    for state in (RESERVED, UNKNOWN):
        maxima = [call["maximum"] for call in open_calls if call["state"] == state]
        data[state] = {"calls": len(maxima), "held": sum(maxima)}
    condition = "FROZEN by a bill above its maximum" if data["frozen"] else "open"
    lines = [
        f"{data['name']} ({data['currency']}): {condition}",
        f"cap        {data['cap']}",
        f"exposure   {data['exposure']}",
        f"remaining  {data['remaining']}",
        f"calls      {data['call_count']}",
        *(
            f"{state:<10} {data[state]['calls']}, holding {data[state]['held']}"
            for state in (RESERVED, UNKNOWN)
        ),
    ]
    if data["calls_per_minute"] is not None:
        lines.append(f"rate       {data['calls_per_minute']} calls per minute")
    if unknown := [call for call in open_calls if call["state"] == UNKNOWN]:
        lines += ["", "Waiting longest for a bill:", *_call_table(unknown[:SHOWN_UNKNOWN_CALLS])]
    return Report(data, lines)


def calls(ledger: Ledger, options: Namespace) -> Report:
    found = ledger.calls(*options.state, limit=options.limit)
    return Report(found, _call_table(found) if found else ["no calls"])


def reconcile(ledger: Ledger, options: Namespace) -> Report:
    charged = Notation(options.unit, options.decimal_mark).read(options.charged)
    return _outcome(options.op, ledger.reconcile(options.op, charged, options.evidence))


def reconcile_file(ledger: Ledger, options: Namespace) -> Report:
    notation = Notation(options.unit, options.decimal_mark)
    columns = Columns(
        options.op_column, options.charged_column, options.evidence_column, options.currency_column
    )
    file = read_bills(options.file, options.encoding, columns, notation, ledger.currency)
    outcomes = ledger.reconcile_all(file.bills, dry_run=options.dry_run or bool(file.problems))
    judged = list(zip(file.lines, file.bills, outcomes, strict=True))
    refused = [
        (line, f"{bill.op}: {outcome}: {_MEANINGS[outcome]}")
        for line, bill, outcome in judged
        if outcome not in rules.BILL_ACCEPTED
    ]
    problems = sorted(file.problems + refused)
    counts = dict(sorted(Counter(map(str, outcomes)).items()))
    total = sum(
        bill.charged for _, bill, outcome in judged if outcome in (Outcome.SETTLED, Outcome.BOUND_BREACHED)
    )
    breaches = [bill.op for _, bill, outcome in judged if outcome == Outcome.BOUND_BREACHED]
    data = {
        "applied": not problems and not options.dry_run,
        "outcomes": counts,
        "charged": total,
        "breaches": breaches,
        "problems": [{"line": line, "problem": problem} for line, problem in problems],
    }
    if problems:
        lines = [*_first([f"line {line}: {problem}" for line, problem in problems]), "Nothing was applied."]
        return Report(data, lines, EXIT_BAD_INPUT if file.problems else EXIT_REFUSED)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "no bills"
    lines = [
        f"{summary}; new charges come to {total}",
        *_first([f"{op} is above its maximum" for op in breaches]),
    ]
    if options.dry_run:
        lines.append("Nothing was applied: this was a dry run.")
    elif breaches:
        lines.append("The ledger is frozen.")
    return Report(data, lines, EXIT_REFUSED if breaches else EXIT_DONE)


def cancel(ledger: Ledger, options: Namespace) -> Report:
    return _outcome(options.op, ledger.cancel(options.op))


def set_cap(ledger: Ledger, options: Namespace) -> Report:
    changed = ledger.set_cap(options.cap, options.reason)
    return _changed(ledger, changed, f"the cap is {'now' if changed else 'already'} {options.cap}")


def set_rate(ledger: Ledger, options: Namespace) -> Report:
    changed = ledger.set_calls_per_minute(options.calls_per_minute, options.reason)
    limit = options.calls_per_minute or "unlimited"
    return _changed(ledger, changed, f"calls per minute are {'now' if changed else 'already'} {limit}")


def unfreeze(ledger: Ledger, options: Namespace) -> Report:
    changed = ledger.unfreeze(options.reason)
    return _changed(ledger, changed, "unfrozen" if changed else "the ledger was not frozen")


def audit(ledger: Ledger, options: Namespace) -> Report:
    trail = ledger.audit_trail()
    rows = [
        (moment(entry["at"]), entry["action"], entry["old"], entry["new"], entry["reason"]) for entry in trail
    ]
    return Report(
        trail, table(("at (UTC)", "action", "old", "new", "reason"), rows) if rows else ["no entries"]
    )


def check(ledger: Ledger, options: Namespace) -> Report:
    problems = ledger.check()
    data = {"consistent": not problems, "problems": problems}
    if problems:
        return Report(data, ["INCONSISTENT", *_first(problems)], EXIT_REFUSED)
    return Report(data, ["consistent: the totals agree with the calls and the audit trail"])


def _call_table(found: list[dict[str, Any]]) -> Iterator[str]:
    fields = ("op", "state", "tool", "maximum", "charged", "evidence")
    rows = ((*map(call.__getitem__, fields), moment(call["reserved_at"])) for call in found)
    return table((*fields, "reserved (UTC)"), rows)


def _outcome(op: str, outcome: Outcome) -> Report:
    line = f"{op}: {outcome}: {_MEANINGS[outcome]}"
    return Report({"op": op, "outcome": outcome}, [line], EXIT_DONE if outcome else EXIT_REFUSED)


def _changed(ledger: Ledger, changed: bool, line: str) -> Report:
    data = {"changed": changed, **ledger.status()}
    return Report(data, [f"{line}; {data['remaining']} of {data['cap']} remain"])


def _first(problems: list[str]) -> list[str]:
    more = len(problems) - SHOWN_PROBLEMS
    return problems[:SHOWN_PROBLEMS] + ([f"and {more} more; --json lists them all"] if more > 0 else [])
