"""Try an imported repro on the version that was reported, and learn its signature there."""

import dataclasses
import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from regtrack.builds.resolver import Resolver
from regtrack.catalog.header import without_header, write_header
from regtrack.model import judging
from regtrack.model.build import Candidate
from regtrack.model.header import SignatureTable
from regtrack.model.judging import decide, is_settled, judge
from regtrack.model.names import Nightly, Release, order, parse_name
from regtrack.model.repro import Repro
from regtrack.model.request import Request
from regtrack.model.results.batch import Batch
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.store.store import Store
from regtrack.support.errors import InputError, OutageError, UnusableBuildError
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.support.text import read_text
from regtrack.trials.finder import Finder
from regtrack.trials.trials import Trials


def reported_build(resolver: Resolver, progress: Progress, repro: Repro) -> Candidate | None:
    """For a nightly or source build that cannot be had, the release that it led up to."""
    reported = repro.header.reported.torch if repro.header.reported else ""
    version = order(reported)
    near = f"{version.major}.{version.minor}"
    for text in [reported, near] if version.major else []:
        try:
            if isinstance(name := parse_name(text), Release | Nightly):
                return resolver.one(name)
        except (InputError, OutageError) as error:
            progress.say(
                f"warning: Not run on {'the reported version, ' * (text == reported)}{text}."
                f" {error}"
            )
    return None


def first_builds(resolver: Resolver, progress: Progress, repro: Repro) -> list[Candidate]:
    found = filter(None, [reported_build(resolver, progress, repro), resolver.newest()])
    return list({candidate.slot: candidate for candidate in found}.values())


def _observed(repro: Repro, trial: Trial) -> Signature | None:
    """What that build shows, if the header has no signature or only a misreading of this one."""
    said = repro.signature
    if said and is_settled(said):
        start = re.match(r"\w*( \w+)?", said.message)
        loose = Signature(said.type, start[0] if start else "")
        if judge(trial.failure, said) == "bug" or judge(trial.failure, loose) != "bug":
            return None
    return judging.learn_from(trial.failure, said)


def learn_signature(outputs: Outputs, progress: Progress, repro: Repro, trial: Trial) -> Repro:
    """Write it into the header, so that another failure on another release is `other`."""
    if not (signature := _observed(repro, trial)):
        return repro
    header = replace(repro.header, signature=SignatureTable.of(signature))
    source = write_header(header, repro.dependencies) + without_header(repro.source)
    file = outputs.at(repro.path, "repro")
    if file.is_free and read_text(repro.path) == repro.source:
        file.write(source)
        progress.say(f"Filled in the signature seen on {trial.build.label}: {signature}")
    else:
        progress.say(
            f"Going by the signature seen on {trial.build.label}: {signature}."
            f" {repro.path.name} was edited, so it stays as it is; add that to its header."
        )
    return dataclasses.replace(repro, header=header, source=source)


def awaits_signature(repro: Repro) -> bool:
    """Whether it is as `import` wrote it, from a report that names a version but no error."""
    header = repro.header
    reported = header.reported and header.reported.torch
    return bool(reported and not (header.reviewed or is_settled(repro.signature) or repro.recalled))


def rejudge(store: Store, batch: Batch, repro: Repro) -> None:
    for result in (
        r for r in batch.results if (r.repro, r.revision) == (repro.name, repro.revision)
    ):
        result.outcome, why = decide(store.trial(result.trial).failure, repro.signature)
        result.failure = why.summary() if why else None


def _is_reported(repro: Repro, version: str) -> bool:
    reported = order(repro.header.reported.torch if repro.header.reported else "").release
    return order(version).release[: len(reported)] == reported


def learn_in_batch(
    store: Store, outputs: Outputs, progress: Progress, repros: Sequence[Repro], batch: Batch
) -> None:
    """From the reported version, if it has been run. No other build is installed for this."""
    failing = {result.repro for result in batch.results if result.outcome == "bug"}
    for repro in repros:
        if repro.name in failing and awaits_signature(repro):
            trials = [
                t for t in store.history(repro) if t.revision == repro.revision and not t.variant
            ]
            reported = [
                t for t in trials if _is_reported(repro, t.build.version) and not t.build.overlay
            ]
            if reported:
                rejudge(store, batch, learn_signature(outputs, progress, repro, reported[-1]))


def learn_from(
    store: Store, outputs: Outputs, progress: Progress, repro: Repro, batch: Batch
) -> None:
    """From the first build that fails, which is the reported one where that ran."""
    for result in [result for result in batch.results if result.outcome in ("bug", "other")][:1]:
        rejudge(store, batch, learn_signature(outputs, progress, repro, store.trial(result.trial)))
    if not any(result.outcome == "bug" for result in batch.results):
        progress.say("warning: The bug did not show on any of these builds.")


def learn_on_reported(trials: Trials, finder: Finder, outputs: Outputs, request: Request) -> Repro:
    repro = request.repro
    if candidate := reported_build(finder.resolver, finder.progress, repro):
        with suppress(UnusableBuildError), finder.provider.use(candidate, retry=False) as build:
            request = dataclasses.replace(request, device=trials.device_for(build, request))
            known = trials.stored(build.slot, build, request, None)
            if not known:
                finder.progress.say(
                    f"Learning the signature of {repro.name} on the reported {build.label}"
                )
                known = [trial for _, trial in trials.run(build, [request])]
            return learn_signature(outputs, finder.progress, repro, known[-1])
    return repro
