"""Fill a real database with made-up histories, through the store's own interface."""

import itertools
import json
import time
from contextlib import closing
from datetime import date, timedelta

from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.build import Build, Facts
from regtrack.tracker.model.failures import Failure, Link
from regtrack.tracker.model.trial import BuildInfo, Details, FixResult, Trial
from regtrack.tracker.store.store import Store
from regtrack.worker.protocol import VERSION

_clock = itertools.count()
RELEASES = [f"2.{minor}.0" for minor in range(9, 20)]


def nightlies(count, base="2.14.0"):
    return [f"{base}.dev{date(2026, 6, 1) + timedelta(day):%Y%m%d}+cpu" for day in range(count)]


def record(
    db,
    path,
    outcomes,
    versions=RELEASES,
    *,
    device="cpu",
    fix="",
    overlay="",
    text="",
    age=0,
    variant="",
):
    """`outcomes` has a letter for each version: p, b, o, s, f for both p and b, or . for none.

    P and B are so many trials that they confirm a side of a transition.
    """
    repro = load_repro(path, listed=True)
    failures = {
        "p": None,
        "b": Failure("exception", chain=(Link("ValueError", f"size u3 {text}".strip()),)),
        "o": Failure("exception", chain=(Link("KeyError", "else"),)),
        "s": Failure("unmet", "needs CUDA"),
    }
    with closing(Store(db)) as store:
        for version, letter in zip(versions, outcomes, strict=False):
            facts = Facts(version, "torch/__init__.py", "3.11.7")
            build = Build(
                version + overlay, version, "python", "", facts, None, 0, overlay, overlay
            )
            for code in {"f": "pbp", ".": "", "P": "pppp", "B": "bbbb"}.get(letter, letter):
                trial = Trial(
                    repro=repro.name,
                    revision=repro.revision,
                    build=BuildInfo.of(build),
                    variant=json.dumps({"fixes": {fix: "1"}}) if fix else variant,
                    asked_device=device,
                    device=device,
                    started=time.time() - age * 86400 + next(_clock) / 100,
                    duration=1,
                    mode="cold",
                    failure=failures[code],
                    details=Details(
                        fixes=(FixResult(fix, "applied", "", "1"),) if fix else (), worker=VERSION
                    ),
                )
                store.add_trial(repro, build, trial, f"log of {version} {text}")
