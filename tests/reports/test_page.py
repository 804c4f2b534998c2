"""The HTML report, in a real browser."""

import shutil

import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from harness.reports.files import write_report
from harness.reports.text import printable
from harness.results import Moment
from tests.reports.samples import (
    HOSTILE,
    LONG_STATEMENT,
    LOST_UPDATE,
    NOT_TRIED_LINE,
    STATEMENT,
    failed,
    hostile_report,
    mixed_report,
    partial_pass,
    report_of,
)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and holds every page to asking for nothing else and logging no error."""
    file = tmp_path / "report.html"
    page = browser.new_page()
    requests, complaints = set(), []
    page.on("request", lambda request: requests.add(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_report(report):
        write_report("html", report, file)
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert (requests, complaints) == ({file.as_uri()}, [])


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2


def test_verdicts_and_counterexamples(opened):
    page = opened(mixed_report())
    assert page.inner_text("h1") == "Fail guard.py"
    verdicts = page.locator(".checks td > .badge").all_inner_texts()
    assert verdicts == ["n/a", "pass", "fail", "known", "fail", "inconclusive"]
    for fact in ("200 sequences of up to 30 calls", "OSError x3", "no fault fired", "stuck in first-open"):
        assert fact in page.inner_text("main")

    page.click("text=overspend in 2 workloads")
    first, later = page.locator(":target .finding").all()
    assert first.locator(".command").inner_text() == "budget-harness replay out/race-overspend.toml"
    assert not later.locator(".timeline").is_visible()
    later.locator("summary").click()
    assert later.locator(".timeline").is_visible()


def test_columns_faults_and_exposure_are_drawn_where_they_belong(opened):
    race, power = opened(mixed_report()).locator(".finding[open]").all()
    columns = {head.inner_text(): centre(head) for head in race.locator("th.column").all()}
    dots = [centre(dot) for dot in race.locator(".dot").all()]
    assert dots == pytest.approx([columns[worker] for worker in "ABBAC"], abs=1)
    a_is_inside_its_call = race.locator("td.column:first-child").evaluate_all(
        "cells => cells.map(cell => cell.classList.contains('after'))"
    )
    assert a_is_inside_its_call == [True, True, True, False, False]

    bar = race.locator(".bar").last
    box = bar.bounding_box()
    per_unit = box["width"] / 120
    owed = [fill.evaluate("fill => fill.offsetWidth") for fill in race.locator(".owed").all()]
    assert owed == pytest.approx([amount * per_unit for amount in (0, 0, 60, 120, 120)], abs=1)
    gauge = race.locator(".gauge").last
    cap_line = gauge.evaluate("cell => getComputedStyle(cell, '::after').backgroundPositionX")
    assert cap_line == "83.3%"
    assert centre(bar.locator(".reading")) - box["x"] == pytest.approx(60 * per_unit, abs=1)

    assert power.locator(".fault").all_inner_texts() == ["killed", "power cut"]
    assert power.locator(".cross").get_attribute("aria-label") == "B"
    assert power.locator(".cut").count() == 3


def test_hostile_text_stays_text(opened):
    page = opened(hostile_report())
    assert page.locator("script, img").count() == 0
    assert page.title() == f"Fail: {printable(HOSTILE)} · budget-harness"
    for part in ("h1 code", ".headline strong", ".worker", ".call", ".fault", ".answer", ".note"):
        assert page.locator(part).first.text_content() == printable(HOSTILE)
    assert page.locator(".cross").first.get_attribute("aria-label") == printable(HOSTILE)
    assert page.content().replace("\n", "").isprintable()
    assert "budget-harness judge" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_light_dark_and_narrow(opened):
    page = opened(mixed_report())
    red_of = "part => Number(getComputedStyle(document.body)[part].match(/\\d+/)[0])"
    assert page.evaluate(red_of, "color") < 60 < 200 < page.evaluate(red_of, "backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(red_of, "backgroundColor") < 60 < 200 < page.evaluate(red_of, "color")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_long_history_is_abridged(opened):
    calls = [Moment(f"w{n % 8}", call=f"reserve(op{n}, 1)", answer="True", owed=n) for n in range(20_000)]
    page = opened(report_of(stress=failed(replace(LOST_UPDATE, timeline=calls))))
    assert page.inner_text(".gap").strip() == "19,700 lines left out"
    assert page.locator(".call").last.inner_text() == "reserve(op19999, 1)"


def test_what_was_not_tried_is_under_the_verdict(opened):
    assert opened(partial_pass()).inner_text("header .not-tried") == NOT_TRIED_LINE


def test_a_long_statement_is_whole_and_does_not_widen_the_table(opened):
    page = opened(report_of(race=failed(LONG_STATEMENT)))
    assert page.locator(".action").first.inner_text() == STATEMENT
    assert page.locator(".finding .scrolls").evaluate("box => box.scrollWidth <= box.clientWidth")
