"""`regtrack run`: some repros on some builds."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from regtrack.builds.provider import Provider
from regtrack.builds.resolver import Resolver
from regtrack.model.judging import decide
from regtrack.model.measurements import metric_named
from regtrack.model.options import TrialOptions
from regtrack.model.repro import Repro
from regtrack.model.request import Request
from regtrack.model.results.batch import Batch
from regtrack.model.results.catalog import Imported
from regtrack.model.trial import Trial
from regtrack.store.store import Store
from regtrack.support.errors import InputError
from regtrack.support.files import digest
from regtrack.support.progress import Progress
from regtrack.trials.batch import BatchOptions, run_batch
from regtrack.trials.finder import Finder
from regtrack.trials.learning import Learner, awaits_signature, is_reported
from regtrack.trials.requests import Requests, given_signature
from regtrack.trials.trials import Trials
from regtrack.workflows.patches import Patches
from regtrack.workflows.repros import Repros, Selection


@dataclass(frozen=True, kw_only=True)
class RunFlags:
    """The flags that only `run` has. `regtrack run --help` says what each does."""

    builds: Sequence[str]
    compare_fixes: bool
    patch: str | None
    revert: str | None
    measure: Sequence[str]
    keep: bool
    plain: bool
    repeat: int
    missing: bool
    shard: str | None
    check: bool
    git_bisect: bool


def _in_shard(repros: Sequence[Repro], shard: str | None) -> list[Repro]:
    """A repro's shard follows from its name alone, so adding one moves no other."""
    if not shard:
        return list(repros)
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        tip = "Give I/N with I from 1 to N, such as 2/4."
        raise InputError(f"--shard cannot be {shard!r}.", tip)
    index = int(found[1]) - 1
    count = int(found[2])
    return [repro for repro in repros if int(digest(repro.name), 16) % count == index]


def _as_flagged(request: Request, flags: RunFlags) -> list[Request]:
    """The trials that one repro gets on each build."""
    request = replace(
        request,
        keep=flags.keep,
        once=flags.repeat == 1 and not flags.compare_fixes,
        cold=request.cold or flags.git_bisect,
        measure=tuple(map(metric_named, flags.measure)),
    )
    if flags.plain:
        if request.variant.fixes or request.variant.oracles or request.measure:
            cause = "--plain has no hooks, so it cannot apply fixes, use an oracle or measure."
            raise InputError(cause, "Leave out one or the other.")
        return [request.as_plain()]
    if flags.compare_fixes:
        return [replace(request, variant=replace(request.variant, fixes=())), request]
    return [request]


@dataclass(frozen=True)
class Runner:
    """Runs batches, and learns an imported repro's signature from them."""

    repros: Repros
    requests: Requests
    finder: Finder
    resolver: Resolver
    provider: Provider
    patches: Patches
    trials: Trials
    learner: Learner
    store: Store
    progress: Progress

    def run(self, selection: Selection, flags: RunFlags, options: TrialOptions) -> Batch:
        repros = _in_shard(self.repros.choose(selection), flags.shard)
        if flags.compare_fixes and not options.get("fixes"):
            options = {**options, "fixes": True}
        asked = self.requests.of(repros, options, flags.builds)
        requests = [each for request in asked for each in _as_flagged(request, flags)]
        if flags.git_bisect and (len(requests) != 1 or len(flags.builds) > 1 or flags.missing):
            raise InputError("--git-bisect runs one repro on one build, afresh.", "Name just one.")
        how = BatchOptions(
            repeat=flags.repeat,
            missing=flags.missing,
            check=flags.check,
            patch=self.patches.layer(flags.patch, flags.revert),
            signature=given_signature(options),
        )
        builds = self.finder.many(flags.builds, own_only=flags.git_bisect)
        if len(builds) > 1:
            requests = [replace(request, once=False) for request in requests]
        batch = run_batch(self.trials, self.provider, self.progress, builds, requests, how)
        if not (how.signature or flags.git_bisect or flags.plain):
            self._learn_on_reported(repros, batch)
        batch.unreadable = self.repros.unreadable
        return batch

    def first_run(self, name: str, options: TrialOptions) -> Batch:
        """A new repro's first trials: on the reported version, and on the newest build."""
        repro = self.repros.find(name)
        requests = self.requests.of([repro], options)
        wanted = self.learner.reported_build(repro), self.resolver.newest()
        builds = list({build.slot: build for build in wanted if build}.values())
        how = BatchOptions(signature=given_signature(options))
        batch = run_batch(self.trials, self.provider, self.progress, builds, requests, how)
        if how.signature or repro.header.reviewed:
            return batch
        if failed := [result for result in batch.results if result.outcome in ("bug", "other")]:
            self._learn(repro, self.store.trial(failed[0].trial), batch)
        if not any(result.outcome == "bug" for result in batch.results):
            self.progress.say("warning: The bug did not show on any of these builds.")
        return batch

    def try_imported(self, imported: Imported) -> Imported:
        imported.run = self.first_run(os.path.abspath(imported.file), {})
        return imported

    def _learn_on_reported(self, repros: Sequence[Repro], batch: Batch) -> None:
        """From the reported version, if it has been run. No other build is installed for this."""
        failing = {result.repro for result in batch.results if result.outcome == "bug"}
        for repro in repros:
            if repro.name not in failing or not awaits_signature(repro):
                continue
            current = [t for t in self.store.history(repro) if t.revision == repro.revision]
            reported = [t for t in current if t.is_stock and is_reported(repro, t.build.version)]
            if reported:
                self._learn(repro, reported[-1], batch)

    def _learn(self, repro: Repro, trial: Trial, batch: Batch) -> None:
        """Take the signature from one trial, and judge the repro's results anew by it."""
        signature = self.learner.from_trial(repro, trial).signature
        for result in batch.results:
            if (result.repro, result.revision) == (repro.name, repro.revision):
                result.outcome, why = decide(self.store.trial(result.trial).failure, signature)
                result.failure = why.summary() if why else None
