"""`import --run`: try a new repro on the reported version and on the newest build."""

from msgspec.structs import replace

from regtrack.catalog.header import header_span, write_header
from regtrack.catalog.repro import Repro
from regtrack.importing.draft import signature_table
from regtrack.model.build import Candidate
from regtrack.model.names import Nightly, Release, parse_name
from regtrack.model.signatures import Signature, judge, learn
from regtrack.model.trial import Request
from regtrack.support.errors import InputError, OutageError
from regtrack.support.files import write_whole
from regtrack.workflows.lab import Lab
from regtrack.workflows.run import Batch, Options, run_batch


def _candidates(lab: Lab, repro: Repro) -> list[Candidate]:
    found = []
    if reported := repro.header.reported and repro.header.reported.torch:
        try:
            found.append(lab.resolver.one(parse_name(reported)))
        except (InputError, OutageError) as error:
            lab.progress.say(f"warning: Not run on the reported version, {reported}. {error}")
    listing = lab.resolver.sources().nightly_listing
    found.append(lab.resolver.one(Nightly(None) if listing and listing.listed else Release(None)))
    return list({candidate.slot: candidate for candidate in found}.values())


def _write_signature(repro: Repro, signature: Signature) -> None:
    lines = repro.source.split("\n")
    header = write_header(
        replace(repro.header, signature=signature_table(signature)), repro.dependencies
    )
    write_whole(
        repro.path, (header + "\n".join(lines[header_span(lines, repro.name).stop :])).encode()
    )


def verify(lab: Lab, repro: Repro) -> Batch:
    batch = run_batch(lab, _candidates(lab, repro), [Request(repro)], Options())
    seen = [lab.store.trial(result.trial) for result in batch.results if result.outcome == "bug"]
    if not seen:
        lab.progress.say("warning: The bug did not show on any of these builds.")
    elif not repro.signature and seen[0].failure and (signature := learn(seen[0].failure)):
        _write_signature(repro, signature)
        lab.progress.say(f"Filled in the signature seen on {seen[0].build.label}: {signature}")
        for result in batch.results:
            result.outcome = judge(lab.store.trial(result.trial).failure, signature)
    return batch
