"""The status as one self-contained HTML page."""

import base64
import hashlib
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from regtrack.support.markup import safe_url
from regtrack.support.text import printable, visible
from regtrack.tracker.evidence.history import BUG, NOT_RUN, PASS
from regtrack.tracker.model.measurements import COUNTS, Measurements
from regtrack.tracker.model.posting import Posting
from regtrack.tracker.status.answers import answers, nothing
from regtrack.tracker.status.table import SHOWN_STATES, Row, Status, Track
from regtrack.tracker.store.series import column_of, failures
from regtrack.tracker.store.store import Store

_STEP = 0.1  # the change that is marked in a number that is not a count
_ASSETS = Path(__file__).with_name("assets")
_LOG_LENGTH = 12_000
_ALL_LOGS = 12 * 2**20
_MAX_LOGS = 5000


def _telling(status: Status) -> Iterator[int]:
    """Trials, those whose logs matter most first: the ends of each run, then the newest."""
    lines = [line for row in status.rows for line in row.lines]
    ends = [
        (line, place) for line in lines for run in line.runs() for place in (run.last, run.first)
    ]
    ends.sort(key=lambda end: end[0].cells[end[1]] == PASS)
    rest = ((line, place) for place in reversed(range(len(status.columns))) for line in lines)
    return (line.trials[place] for line, place in chain(ends, rest) if line.trials[place])


def _logs(status: Status, store: Store, posting: Posting) -> dict[int, str]:
    logs: dict[int, str] = {}
    used = 0
    for trial in _telling(status):
        if used > _ALL_LOGS or len(logs) >= _MAX_LOGS:
            break
        if trial not in logs:
            text = posting.fit(printable(store.log(trial))[-2 * _LOG_LENGTH :])
            cut = ""
            if len(text) > _LOG_LENGTH:
                cut = f"[The start is left out; `regtrack log {trial}` has it.]\n"
            logs[trial] = cut + text[-_LOG_LENGTH:]
            used += len(logs[trial])
    return logs


def _metrics(row: Row, store: Store) -> dict[str, list[tuple[int, float, bool]]]:
    """For each metric: the column, the value, and whether it is a step from the one before."""
    places = {
        trial: place
        for place, trial in enumerate(row.stock.trials)
        if row.stock.cells[place] in (PASS, BUG)
    }
    measured = dict(column_of(store, "measurements", places))
    series: dict[str, list[tuple[int, float, bool]]] = {}
    for trial, place in places.items():
        taken = measured.get(trial, "{}")
        if taken == "{}":
            continue
        for name, value in msgspec.json.decode(taken, type=Measurements).numbers().items():
            points = series.setdefault(name, [])
            least = 0 if name in COUNTS else _STEP * abs(points[-1][1] if points else 0)
            points.append((place, value, bool(points) and abs(value - points[-1][1]) > least))
    return {name: points for name, points in series.items() if any(value for _, value, _ in points)}


def _data(status: Status, store: Store, posting: Posting) -> dict[str, Any]:
    messages = {"": 0}

    def line_data(line: Track) -> dict[str, Any]:
        failed = [
            t
            for t, code in zip(line.trials, line.cells, strict=True)
            if code not in (PASS, NOT_RUN)
        ]
        numbers = {
            trial: messages.setdefault(posting.fit(failure.summary()), len(messages))
            for trial, failure in failures(store, failed)
            if failure
        }
        return {
            "with": line.variant,
            "cells": line.cells,
            "trials": [*line.trials],
            "failures": [numbers.get(trial, 0) for trial in line.trials],
            "counts": line.counts,
        }

    def row_data(row: Row) -> dict[str, Any]:
        header = row.repro.header
        return {
            "name": printable(row.name),
            "title": printable(header.title),
            "tags": [*map(printable, header.tags)],
            "issue": safe_url(header.issue),
            "device": row.device,
            "state": row.shown_state,
            "layer": row.findings.layer,
            "culprit": ", ".join(printable(f"{f.name} in {f.file}") for f in row.findings.culprit),
            "reduced": visible(row.findings.reduced or ""),
            "metrics": _metrics(row, store),
            "headline": status.headline(row, short=True),
            "detail": row.detail,
            "flag": row.flag,
            "failure": row.failure,
            "changes": [change.after for change in row.changes],
            "source": visible(row.source),
            "lines": [*map(line_data, row.lines)],
        }

    return {
        "rows": [*map(row_data, status.rows)],
        "builds": [[column.label, column.short] for column in status.columns],
        "messages": [*messages],
        "logs": _logs(status, store, posting),
    }


def render_page(status: Status, store: Store, posting: Posting) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["printable"] = printable
    script = (_ASSETS / "page.js").read_text("utf-8")
    return environment.get_template("page.html").render(
        data=_data(status, store, posting),
        answers=[
            (question, items, nothing(status, question)) for question, items in answers(status)
        ],
        states=[
            state for state in SHOWN_STATES if any(row.shown_state == state for row in status.rows)
        ],
        tags=sorted({tag for row in status.rows for tag in row.repro.header.tags}),
        devices=sorted({row.device for row in status.rows}),
        made=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
        style=(_ASSETS / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
