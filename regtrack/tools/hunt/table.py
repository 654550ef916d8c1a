"""`export --operators`: which operators take unbacked sizes, and what blocks the rest."""

import json
from collections.abc import Sequence
from html import escape
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.markup import csv_table, html_page, plain, table
from regtrack.tools.hunt.memory import TOPIC, HuntMemory
from regtrack.tools.hunt.parts import MODES
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.model.names import order

_FORMATS = ("markdown", "csv", "json", "html")


def _rows(memories: Sequence[HuntMemory]) -> tuple[list[str], list[list[str]]]:
    columns = [
        (memory, mode)
        for memory in memories
        for mode in MODES
        if any(mode in modes for modes in memory.table.values())
    ]
    names = sorted({name for memory in memories for name in memory.table})
    head = ["operator", *(f"{memory.torch} {memory.device} {mode}" for memory, mode in columns)]
    return head, [
        [name, *(memory.table.get(name, {}).get(mode, "") for memory, mode in columns)]
        for name in names
    ]


def _rendered(memories: Sequence[HuntMemory], form: str) -> str:
    head, rows = _rows(memories)
    if form == "json":
        builds = [
            {"torch": each.torch, "device": each.device, "operators": each.table}
            for each in memories
        ]
        return json.dumps({"schema": 1, "builds": builds}, indent=2) + "\n"
    if form == "html":
        return html_page(
            "Operators and unbacked sizes", head, ([*map(escape, row)] for row in rows)
        )
    if form == "csv":
        return csv_table(head, rows)
    return table([*map(plain, head)], ([plain(cell, 300) for cell in row] for row in rows)) + "\n"


def export_operators(bench: Bench, form: str, output: str | None) -> str:
    if form not in _FORMATS:
        raise InputError(f"--operators has no format {form}.", f"Give {', '.join(_FORMATS)}.")
    place = bench.outputs.named(Path(output), "export") if output else None
    memories = [each for each in bench.store.recall_all(TOPIC, HuntMemory) if each.is_stock]
    if not memories:
        raise InputError("No hunt on a stock build is stored.", "Run `regtrack hunt` first.")
    memories.sort(key=lambda each: (order(each.torch), each.device))
    text = _rendered([bench.posting.fit_result(each) for each in memories], form)
    if place:
        place.write(text)
    return text
