"""A repro's stored history: `show`, `log` and `forget`."""

import difflib
import os
import time

from msgspec.structs import asdict

from regtrack.support.errors import InputError, did_you_mean
from regtrack.tracker.catalog.inputs import unchanged
from regtrack.tracker.evidence.findings import current_bisections, findings_of
from regtrack.tracker.model.judging import decide, judge
from regtrack.tracker.model.names import order
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.suites import by_test
from regtrack.tracker.repros.result import Forgotten, JudgedTrial, LoggedTrial, Revision, Shown
from regtrack.tracker.store import identities
from regtrack.tracker.store.series import stored_repros
from regtrack.tracker.store.store import Store


def _revisions(store: Store, repro: Repro) -> list[Revision]:
    rows = identities.revisions(store, repro)
    if rows and repro.revision not in (row[0] for row in rows):
        rows.append((repro.revision, 0, 0, repro.source))
    found = []
    for number, (revision, first, trials, source) in enumerate(rows):
        was, _, _, old = rows[max(number - 1, 0)]
        lines = old.split("\n"), source.split("\n")
        diff = "\n".join(difflib.unified_diff(*lines, was[:8], revision[:8], lineterm=""))
        first_run = time.strftime("%Y-%m-%d %H:%M", time.localtime(first)) if trials else None
        found.append(Revision(revision, revision == repro.revision, first_run, trials, diff))
    return found


def _judged_trials(store: Store, repro: Repro) -> list[JudgedTrial]:
    holds = unchanged(repro, to_show=True)
    judged = []
    for trial in sorted(store.history(repro), key=lambda trial: order(trial.build.version)):
        outcome, why = decide(trial.failure, repro.signature)
        same_code = trial.revision == repro.revision
        judged.append(
            JudgedTrial(
                **asdict(trial),
                outcome=outcome,
                summary=why.summary() if why else None,
                current=same_code and holds(trial.inputs),
                checks_nothing=same_code and trial.unchecked(repro),
                tests={
                    name: judge(each, repro.signature)
                    for name, each in by_test(trial.failure).items()
                },
            )
        )
    return judged


def show(store: Store | None, repro: Repro) -> Shown:
    """`store` is None where there is no database yet."""
    findings = findings_of(store, {store.number_of(repro) or 0: repro}) if store else {}
    return Shown(
        **asdict(repro.header),
        name=repro.name,
        path=str(repro.path),
        revision=repro.revision,
        argument=repro.argument,
        pattern=str(repro.signature or ""),
        source=repro.source,
        trials=_judged_trials(store, repro) if store else [],
        bisections=list(current_bisections(store, repro, repro.signature)) if store else [],
        revisions=_revisions(store, repro) if store else [],
        findings=next(iter(findings.values()), None),
    )


def log(store: Store, number: int) -> LoggedTrial:
    trial = store.trial(number)
    source = store.source(trial.revision)
    return LoggedTrial(
        **asdict(trial), torch=trial.build.label, log=store.log(number), source=source
    )


def forget(store: Store, text: str) -> Forgotten:
    """Its file may be gone, so the stored name or path will do."""
    rows = stored_repros(store)
    file, _, test = text.partition("::")
    path = os.path.realpath(os.path.expanduser(file))
    at_path = [
        row
        for row in rows
        if (row.origin or row.path) == path and row.name.partition("::")[2] == test
    ]
    named = [row for row in rows if row.name == text]
    found = at_path or [row for row in named if not row.origin] or named
    if len(found) > 1:
        tip = f"Give the path of one: {', '.join(row.origin for row in found)}."
        raise InputError(f"More than one stored repro is called {text}.", tip)
    if not found:
        near = did_you_mean(text, [row.name for row in rows])
        tip = near or "`regtrack status --scripts` lists them."
        raise InputError(f"Nothing is stored of {text}.", tip)
    file_row = found[0]
    for row in rows:
        is_its_test = row.name.startswith(f"{file_row.name}::")
        if is_its_test and row.origin == (file_row.origin or file_row.path):
            identities.forget(store, row.id)
    return Forgotten(file_row.name, identities.forget(store, file_row.id))
