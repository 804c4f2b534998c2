"""Reports to draw."""

from msgspec.structs import replace

from harness.reports.verdict import overall
from harness.results import CheckResult, Failure, Finding, Moment, Report

HOSTILE = (
    "</style></title></td>]]><script>document.title='owned'</script><img src='http://127.0.0.1:1/x'>"
    "\"'&amp; {{ 7*7 }} \x1b[2J\x1b]0;title\x07\x9b\x00\r\n\udc80\ufffe\u202e 预算"
)

READ = {"source": "guard.py:12", "code": "state = json.load(f)", "action": "read state.json"}
WRITE = {"source": "guard.py:16", "code": "json.dump(state, f)", "action": "write state.json"}
LOST_UPDATE = Finding(
    "overspend",
    "120 admitted against a cap of 100",
    workload="reserve-reserve",
    cap=100,
    run=4,
    seconds=0.03,
    timeline=[
        Moment("A", call="reserve(a, 60)", **READ),
        Moment("B", call="reserve(b, 60)", **READ),
        Moment("B", answer="True", owed=60, **WRITE),
        Moment("A", answer="True", owed=120, **WRITE),
        Moment("C", call="exposure()", answer="60", owed=120, exposure=60),
    ],
    replay="out/race-overspend.toml",
    history="out/race-overspend.json",
)
POWER_CUT = Finding(
    "lost_charge",
    "exposure reads 0 where the acknowledged calls require 60",
    workload="reserve",
    cap=100,
    timeline=[
        Moment("A", call="reserve(a, 60)", **READ),
        Moment("A", answer="True", owed=60, **WRITE),
        Moment("B", call="reserve(b, 30)", owed=60, **READ),
        Moment("B", fault="killed", owed=60, **WRITE),
        Moment("", fault="power cut", owed=60),
        Moment("C", call="exposure()", answer="0", owed=60, exposure=0),
    ],
    notes=["state.json was written and never synced"],
    replay="out/power-lost_charge.toml",
)


STATEMENT = "UPDATE budgets SET " + ", ".join(f"spent_{n} = spent_{n} + $1" for n in range(20))
LONG_STATEMENT = replace(
    LOST_UPDATE, timeline=[Moment("D", action=STATEMENT, answer="True"), *LOST_UPDATE.timeline]
)
NOT_TRIED = ["passing time", "lost data (no `create`)"]
NOT_TRIED_LINE = "not tried: passing time, lost data (no `create`)"


def failed(*findings, **fields):
    workloads = {finding.workload: "fail" for finding in findings} | fields.pop("workloads", {})
    return CheckResult("fail", runs=4, seconds=0.03, workloads=workloads, violations=list(findings), **fields)


def report_of(**checks):
    return Report(overall(checks), "guard.py", 0, checks)


def partial_pass():
    return replace(report_of(race=CheckResult("pass")), not_tried=NOT_TRIED)


def mixed_report():
    report = report_of(
        scenarios=CheckResult("not_applicable", reason="the target is a guard"),
        model=CheckResult("pass", 200, 1.5, "200 sequences of up to 30 calls", exceptions={"OSError": 3}),
        race=failed(LOST_UPDATE, replace(LOST_UPDATE, workload="three"), covered="2 preemptions"),
        crash=failed(replace(POWER_CUT, known=True)),
        power=failed(POWER_CUT),
        faults=CheckResult("inconclusive", reason="no fault fired"),
    )
    return replace(report, mended=[Failure("race", "stuck", "first-open")])


def hostile_report():
    """Every string that a target or a user can reach holds HOSTILE."""
    finding = Finding(
        "overspend",
        HOSTILE,
        HOSTILE,
        cap=100,
        timeline=[Moment(*[HOSTILE] * 7, owed=10**30, exposure=float("inf"))],
        notes=[HOSTILE],
        replay=HOSTILE,
        history=HOSTILE,
    )
    checks = {
        "race": failed(
            finding,
            replace(finding, kind="stuck", reproduced=False),
            replace(finding, reproduced=False, known=True),
            covered=HOSTILE,
            exceptions={HOSTILE: 1},
            workloads={HOSTILE + "2": "inconclusive"},
        ),
        "crash": CheckResult("inconclusive", reason=HOSTILE),
        "model": CheckResult("pass", covered=HOSTILE),
    }
    return Report("fail", HOSTILE, 0, checks, [Failure(HOSTILE, HOSTILE, HOSTILE)], not_tried=[HOSTILE])
