"""A repro's stored history: following it when it moves, showing it, and forgetting it."""

import difflib
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from regtrack.catalog.folders import Catalog
from regtrack.catalog.inputs import unchanged
from regtrack.model.judging import decide
from regtrack.model.names import order
from regtrack.model.repro import Repro
from regtrack.status.findings import current_bisections, findings_of
from regtrack.store import identities
from regtrack.store.series import StoredRepro, stored_repros
from regtrack.store.store import Store
from regtrack.support.errors import InputError, did_you_mean
from regtrack.support.progress import Progress


def follow_moves(
    store: Store, catalog: Catalog, repros: Callable[[], Sequence[Repro]], progress: Progress
) -> None:
    """A new name for the revision of a repro whose file is gone is that repro, moved."""

    def gone(row: StoredRepro) -> bool:
        named = not row.origin and row.name in catalog.paths
        return not named and not os.path.exists(row.origin or row.path)

    rows = stored_repros(store)
    known = {(row.name, row.origin) for row in rows}
    lost = [row for row in rows if gone(row)]
    by_path = {(row.origin or row.path, row.name): row for row in rows}
    relisted = any(row.origin and row.name in catalog.paths for row in rows)
    for repro in repros() if lost or relisted else ():
        if (repro.name, repro.origin) in known or repro.recalled:
            continue
        same = sorted(
            (r for r in lost if r.revision == repro.revision), key=lambda r: r.name != repro.name
        )
        if row := by_path.get((str(repro.path), repro.name)) or next(iter(same), None):
            identities.move(store, row.id, repro)
            lost = [other for other in lost if other is not row]
            progress.say(f"{repro.argument} keeps the history of {row.origin or row.name}.")


def _revisions(store: Store, repro: Repro) -> list[dict[str, Any]]:
    rows = identities.revisions(store, repro)
    if rows and repro.revision not in (row[0] for row in rows):
        rows.append((repro.revision, 0, 0, repro.source))
    listed: list[dict[str, Any]] = []
    for number, (revision, first, trials, source) in enumerate(rows):
        was, _, _, old = rows[max(number - 1, 0)]
        diff = difflib.unified_diff(
            old.split("\n"), source.split("\n"), was[:8], revision[:8], lineterm=""
        )
        listed.append(
            {
                "revision": revision,
                "current": revision == repro.revision,
                "first_run": time.strftime("%Y-%m-%d %H:%M", time.localtime(first))
                if trials
                else None,
                "trials": trials,
                "diff": "\n".join(diff),
            }
        )
    return listed


def history_of(store: Store, repro: Repro) -> dict[str, Any]:
    holds, trials = unchanged(repro, store.source, to_show=True), []
    for trial in sorted(store.history(repro), key=lambda trial: order(trial.build.version)):
        outcome, why = decide(trial.failure, repro.signature)
        current = trial.revision == repro.revision
        trials.append(
            msgspec.to_builtins(trial)
            | {
                "outcome": outcome,
                "summary": why.summary() if why else None,
                "current": current and holds(trial.inputs),
                "unchecked": current and trial.unchecked(repro),
            }
        )
    found = findings_of(store, {store.number_of(repro) or 0: repro})
    return {
        "trials": trials,
        "bisections": [*current_bisections(store, repro, repro.signature)],
        "revisions": _revisions(store, repro),
        "findings": next(iter(found.values()), None),
    }


def forget(store: Store, text: str) -> dict[str, Any]:
    """Its file may be gone, so the stored name or path will do."""
    rows, (name, _, test) = stored_repros(store), text.partition("::")
    path = os.path.realpath(os.path.expanduser(name))
    found = [
        row
        for row in rows
        if (row.origin or row.path) == path and row.name.partition("::")[2] == test
    ]
    named = [row for row in rows if row.name == text]
    found = found or [row for row in named if not row.origin] or named
    if len(found) > 1:
        tip = f"Give the path of one: {', '.join(row.origin for row in found)}."
        raise InputError(f"More than one stored repro is called {text}.", tip)
    if not found:
        tip = (
            did_you_mean(text, [row.name for row in rows])
            or "`regtrack status --scripts` lists them."
        )
        raise InputError(f"Nothing is stored of {text}.", tip)
    return {"repro": found[0].name, "trials": identities.forget(store, found[0].id)}
