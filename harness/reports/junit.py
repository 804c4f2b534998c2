"""The report as JUnit XML: one test case for each check."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.reports import wording
from harness.reports.counterexample import describe
from harness.reports.text import clipped
from harness.reports.verdict import nothing_applied
from harness.results import CheckResult, Report

# CI servers show a skipped case as harmless, so a check that could not decide is an error.
_ELEMENTS = {"fail": "failure", "inconclusive": "error", "known": "skipped", "not_applicable": "skipped"}


def render(report: Report) -> bytes:
    checks = dict(report.checks)
    if nothing_applied(checks):
        checks["verify"] = CheckResult("inconclusive", reason=wording.conclusion(report))
    cases = [_case(name, result) for name, result in checks.items()]
    totals = {
        "tests": str(len(cases)),
        "failures": _count(cases, "failure"),
        "errors": _count(cases, "error"),
        "time": f"{sum(result.seconds for result in checks.values()):.3f}",
    }
    root = Element("testsuites", totals, name="budget-harness")
    suite = SubElement(root, "testsuite", totals, name=clipped(report.target))
    suite.set("skipped", _count(cases, "skipped"))
    SubElement(SubElement(suite, "properties"), "property", name="seed", value=str(report.seed))
    suite.extend(cases)
    verdict = f"{report.verdict}: {wording.conclusion(report)}"
    SubElement(suite, "system-out").text = f"{verdict}\n{wording.not_tried(report)}".rstrip()
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _count(cases: list[Element], tag: str) -> str:
    return str(sum(case.find(tag) is not None for case in cases))


def _case(name: str, result: CheckResult) -> Element:
    case = Element("testcase", classname="budget-harness", name=clipped(name), time=f"{result.seconds:.3f}")
    status = wording.status(result)
    if status in _ELEMENTS:
        element = SubElement(case, _ELEMENTS[status], message=wording.outcome(result))
        if element.tag != "skipped":
            element.set("type", status)
        element.text = _counterexamples(result) or wording.outcome(result)
    facts = {
        "runs": str(result.runs),
        "covered" if result.verdict == "pass" else "planned": clipped(result.covered),
        "raised": wording.exceptions(result),
    }
    SubElement(case, "system-out").text = "\n".join(f"{key}: {fact}" for key, fact in facts.items() if fact)
    return case


def _counterexamples(result: CheckResult) -> str:
    paragraphs = []
    for finding in sorted(result.violations, key=lambda finding: finding.known):
        headline = wording.headline(finding)
        lines = [f"known: {headline}"] if finding.known else [headline, *describe(finding)]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)
