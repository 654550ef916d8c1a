"""`status` and the page on made-up results, at half and full size: 1,000 repros on 365 builds."""

import os
import random
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import insert

from benchmarks.common import REGTRACK, regtrack, scratch
from regtrack.tracker.store.models import LogRow, TrialRow
from regtrack.tracker.store.store import Store
from tests.support.results import nightlies, record
from tests.support.world import SIGNATURE, WORK, with_header

BUILDS = 365


def fill(folder: Path, repros: int) -> None:
    """The store writes one trial of each kind, and those rows are then multiplied."""
    database = folder / "results.db"
    chance = random.Random(0)
    versions = nightlies(BUILDS)
    (folder / "repros").mkdir()
    for number in range(repros):
        path = folder / "repros" / f"repro_made_up_{number:04}.py"
        keys = (SIGNATURE, f'title = "Bug number {number}"', 'issue_state = "open"')
        path.write_text(with_header(f"{WORK}# {number}\n" * 15, *keys))
        record(
            database, path, "bop"[number % 3] * (1 if number else BUILDS), versions, text="x" * 2000
        )
    with closing(Store(database)) as store, store.writing() as connection:
        rows = [row._asdict() for row in connection.execute(TrialRow.__table__.select())]
        kinds = {row["outcome"]: {key: row[key] for key in ("outcome", "failure")} for row in rows}
        for build in range(2, BUILDS + 1):  # night by night, as a real database grows
            for row in rows[BUILDS:]:
                if chance.random() < 0.01:
                    row |= kinds[chance.choice(["pass", "pass", "bug", "bug", "other"])]
                row |= {"id": None, "uid": f"{row['repro_id']}-{build}", "build_id": build}
            connection.execute(insert(TrialRow), rows[BUILDS:])
        connection.exec_driver_sql(
            f"INSERT OR IGNORE INTO {LogRow.__tablename__}"
            " SELECT id, (SELECT compressed FROM logs LIMIT 1) FROM trials"
        )


def measure(*arguments: str) -> str:
    """The peak is read as it runs, since a child's own figure starts from its parent's size."""
    start = time.monotonic()
    peak = 0
    with subprocess.Popen([*REGTRACK, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            text = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(text.partition("VmHWM:")[2].partition("kB")[0] or peak)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{arguments[0]} failed")
    return f"{time.monotonic() - start:.2f} s, {peak / 1024:.0f} MB"


def browse(path: Path) -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        times = [time.monotonic()]
        page.goto(path.as_uri())
        page.wait_for_selector("#rows .row")
        times.append(time.monotonic())
        page.fill("#search", "made_up_0421")
        page.locator("#rows button").first.click()
        page.wait_for_selector("dialog[open]")
        times.append(time.monotonic())
    return (
        f"loads in {times[1] - times[0]:.2f} s; a search and a click take"
        f" {times[2] - times[1]:.2f} s"
    )


def main() -> None:
    for repros in (500, 1000):
        with scratch() as folder:
            fill(folder, repros)
            os.environ["REGTRACK_REPROS"] = str(folder / "repros")
            regtrack("status")  # the page cache
            page = folder / "page.html"
            print(f"{repros} repros on {BUILDS} builds")
            print(f"  status: {measure('status')}")
            print(f"  export: {measure('export', '-o', str(page))}")
            print(f"  the page, {page.stat().st_size / 2**20:.0f} MB, {browse(page)}", flush=True)


if __name__ == "__main__":
    main()
