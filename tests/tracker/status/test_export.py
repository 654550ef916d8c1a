"""Every format shows the same states, and foreign text stays text in each."""

import csv
import io
import json
import shutil
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.status.loading import Filters, load_status
from regtrack.tracker.status.markdown import render_markdown
from regtrack.tracker.store.store import Store
from tests.support.results import record
from tests.support.world import SIGNATURE, WORK

HOSTILE = "=1+1 | </script><img src=x onerror=alert(1)> [bold]x[/] `` @someone \x1b[31m ]]>"
STATES = {"hostile": "regressed", "mended": "fixed"}


@pytest.fixture(autouse=True)
def _results(world):
    keys = (f"title = {json.dumps(HOSTILE)}", 'issue = "javascript:alert(1)"', 'tags = ["x"]')
    record(
        world.db,
        world.repro("hostile", WORK + "# ``` </pre>", SIGNATURE, *keys),
        "pb",
        text=HOSTILE,
    )
    record(world.db, world.repro("mended", WORK, SIGNATURE), "bp")


def export(world, form, *arguments):
    text = world.run("export", "--format", form, *arguments).stdout
    assert "\x1b" not in text
    return text


def test_json_csv_and_junit_agree(world):
    assert {r["repro"]: r["state"] for r in json.loads(export(world, "json"))["repros"]} == STATES
    rows = list(csv.DictReader(io.StringIO(export(world, "csv"))))
    assert {row["repro"]: row["state"] for row in rows} == STATES
    assert rows[0]["title"].startswith("'=1+1") and rows[0]["2.10.0"] == "bug"
    suites = ElementTree.fromstring(export(world, "junit"))
    assert {
        c.get("name"): c.find(".//property").get("value") for c in suites.iter("testcase")
    } == STATES
    assert (suites.get("tests"), suites.get("failures")) == ("2", "1")


@pytest.mark.parametrize("arguments", [("markdown",), ("comment", "hostile")])
def test_markdown_renders_no_foreign_markup(world, arguments):
    html = MarkdownIt("commonmark").enable("table").render(export(world, *arguments))
    assert "regressed in 2.10.0" in html and "onerror=alert(1)&gt;" in html
    assert "<img" not in html and "</script>" not in html and 'javascript:alert(1)">' not in html
    assert html.count("<td>") == html.count("<th>") * (html.count("<tr>") - 1)


def test_markdown_stays_within_the_comment_limit(world):
    with closing(Store(world.db)) as store:
        status = load_status(store, Catalog([world.repros]), Filters())
    status.rows = [replace(status.rows[0], name=f"repro_größe_{n}") for n in range(4000)]
    text = render_markdown(status)
    assert 60_000 < len(text.encode()) <= 65_536 and "more did not fit" in text


def test_output_takes_its_format_from_its_name_and_spares_the_database(world):
    world.run("export", "--output", "out/status.csv")
    assert (world.folder / "out/status.csv").read_text().startswith("repro,device")
    assert "database" in world.refuses("export", "--output", world.db)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_in_a_browser(world):
    from playwright.sync_api import sync_playwright

    world.run("export", "--output", "page.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, trouble = browser.new_context(offline=True).new_page(), []
        for event in ("request", "pageerror", "dialog", "console"):
            page.on(event, lambda item: trouble.append(getattr(item, "url", item)))
        page.goto(address := (world.folder / "page.html").as_uri())
        assert page.locator("#rows .row").count() == page.locator("#rows .change").count() == 2
        page.select_option("#state", "fixed")
        assert "mended" in page.inner_text("#rows") and "hostile" not in page.inner_text("#rows")
        page.select_option("#state", "")
        page.fill("#search", "ONERROR")
        page.get_by_label("bug on 2.10.0").click()
        for part in ("failure", "log"):
            assert "</script><img" in page.inner_text(f"#cell-{part}")
        assert "torch.work()" in page.text_content("#cell-source")
        page.click("#older")
        assert page.inner_text("#cell-outcome").startswith("pass")
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2 and page.locator("img").count() == 0
        assert trouble == [address]
        browser.close()
