"""The public Python API: `Session`, with one short method for each command."""

from __future__ import annotations

import builtins
import functools
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast, overload

import msgspec

from regtrack.support.errors import from_os
from regtrack.support.flags import declared, filled
from regtrack.support.progress import Progress
from regtrack.support.settings import load_settings
from regtrack.tools.ablate.options import AblateOptions
from regtrack.tools.explain.options import ExplainOptions
from regtrack.tools.hunt.options import HuntOptions
from regtrack.tools.reduce.options import ReduceOptions
from regtrack.tools.sweep.options import SweepOptions
from regtrack.tools.triage.options import TriageOptions
from regtrack.tools.vet.options import VetOptions
from regtrack.tools.workaround.options import WorkaroundOptions
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bisect.options import BisectOptions, SearchOptions
from regtrack.tracker.compare.options import CompareOptions
from regtrack.tracker.model.options import Names, Place, TrialOptions, word, words
from regtrack.tracker.model.posting import Posting
from regtrack.tracker.run.options import ExecOptions, RunOptions
from regtrack.tracker.status.options import StatusFilters

if TYPE_CHECKING:
    from regtrack import documents

__all__ = ["Session", "StatusFilters", "TrialOptions"]
_Each = Callable[[Any], object] | None
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _takes(options: Any) -> Callable[[_Method], _Method]:
    """Give a method these options as its keywords. It receives all, with their defaults."""

    def decorate(method: _Method) -> _Method:
        signature = inspect.signature(method)
        *own, rest = signature.parameters.values()

        @functools.wraps(method)
        def with_defaults(*arguments: object, **keywords: object) -> Any:
            named = {each.name: keywords.pop(each.name) for each in own if each.name in keywords}
            return method(*arguments, **named, **filled(options, keywords))

        added = [
            inspect.Parameter(key, rest.KEYWORD_ONLY, default=each.default, annotation=each.kind)
            for key, each in declared(options).items()
        ]
        vars(with_defaults)["__signature__"] = signature.replace(parameters=[*own, *added, rest])
        return cast(_Method, with_defaults)

    return decorate


def _document(answer: msgspec.Struct) -> Any:
    """An answer as --json prints it. Its type is the one of the same name in `documents`."""
    return {"schema": 1, **msgspec.json.decode(msgspec.json.encode(answer))}


class Session:
    """One method for each command. Each returns the data that its `--json` prints.

    Any setting may be given by name, as in `Session(home="...", jobs=2)`; the rest come from the
    environment and pyproject.toml. Nothing is printed unless `progress` is given. Unreviewed
    repros run in the sandbox; where there is none, only with `trust`. Use one from one thread.
    """

    def __init__(
        self,
        *,
        progress: Progress | Callable[[str], object] | None = None,
        sandbox: bool | None = None,
        trust: bool = False,
        **settings: object,
    ) -> None:
        self.settings = load_settings(settings)
        self.posting = Posting.from_here()  # it learns what is private in the results so far
        self._flags = settings
        self._progress = progress if isinstance(progress, Progress) else Progress(progress)
        self._sandbox = sandbox
        self._trust = trust
        self._resources = ExitStack()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the processes and locks of a command. Every command does so by itself."""
        self._resources.close()

    @contextmanager
    def _bench(self, repo: Place | None = None) -> Iterator[Bench]:
        """New parts for one command, so that it sees files and builds afresh."""
        try:
            with ExitStack() as resources:
                self._resources = resources
                yield Bench(
                    self.settings,
                    self._flags,
                    self._progress,
                    self.posting,
                    self._sandbox,
                    self._trust,
                    word(repo),
                    resources,
                )
        except OSError as error:
            raise from_os(error) from error

    # Running and searching

    @_takes(RunOptions)
    def run(self, repros: Names | None = None, **options: Unpack[RunOptions]) -> documents.Batch:
        """Run repros on builds of torch and store the outcomes."""
        from regtrack.tracker.run.run import run

        with self._bench(options["repo"]) as bench:
            return _document(run(bench, words(repros), options))

    @overload
    def bisect(self, repros: Place, **options: Unpack[SearchOptions]) -> documents.Bisection: ...

    @overload
    def bisect(
        self, repros: Place, *, metric: str, **options: Unpack[SearchOptions]
    ) -> documents.MetricHistory: ...

    @overload
    def bisect(
        self, repros: Names | None = None, *, each: _Each = None, **options: Unpack[BisectOptions]
    ) -> (
        documents.Bisection
        | documents.MetricHistory
        | documents.Bisections
        | documents.MetricHistories
    ): ...

    @_takes(BisectOptions)
    def bisect(self, repros: Names | None = None, *, each: _Each = None, **options: Any) -> Any:
        """Find when a bug regressed or was fixed, or when `metric` changed.

        With `package`, the bounds are its versions and `torch` is held still. `each` is given
        every answer as it comes. For several repros the answers are under "bisections".
        """
        from regtrack.tracker.bisect.bisect import bisect

        asked = cast(BisectOptions, options)
        with self._bench(asked["repo"]) as bench:
            found = bisect(bench, words(repros), asked, lambda one: each and each(_document(one)))
            return _document(found)

    @_takes(ExplainOptions)
    def explain(self, repro: Place, **options: Unpack[ExplainOptions]) -> documents.Explanation:
        """Name the functions that fixed or caused a bug, and save them as a patch."""
        from regtrack.tools.explain.explain import explain

        with self._bench(options["repo"]) as bench:
            return _document(explain(bench, bench.repros.find(repro), options))

    @_takes(ReduceOptions)
    def reduce(self, repro: Place, **options: Unpack[ReduceOptions]) -> documents.Reduction:
        """Write the smallest readable script with the same bug. Ctrl-C returns the best so far."""
        from regtrack.tools.reduce.reduce import reduce

        with self._bench() as bench:
            return _document(reduce(bench, bench.repros.find(repro), options))

    @_takes(AblateOptions)
    def ablate(self, repro: Place, **options: Unpack[AblateOptions]) -> documents.Ablation:
        """Name the lowest layer that fails, and any setting that works around the bug."""
        from regtrack.tools.ablate.ablate import ablate

        with self._bench() as bench:
            return _document(ablate(bench, bench.repros.find(repro), options))

    @_takes(WorkaroundOptions)
    def workaround(
        self, repro: Place, **options: Unpack[WorkaroundOptions]
    ) -> documents.Workarounds:
        """Find the smallest changes that avoid the bug and keep the compiler on."""
        from regtrack.tools.workaround.workaround import workaround

        with self._bench() as bench:
            return _document(workaround(bench, bench.repros.find(repro), options))

    @_takes(HuntOptions)
    def hunt(self, **options: Unpack[HuntOptions]) -> documents.Hunt:
        """Look for new bugs of unbacked sizes. Ctrl-C returns what has been found."""
        from regtrack.tools.hunt.hunt import hunt

        with self._bench() as bench:
            return _document(hunt(bench, options))

    @_takes(VetOptions)
    def vet(self, repro: Place, **options: Unpack[VetOptions]) -> documents.Vetting:
        """Judge a `patch`, or some `fixes`, on a repro, its siblings and programs that pass."""
        from regtrack.tools.vet.vet import vet

        with self._bench() as bench:
            return _document(vet(bench, bench.repros.find(repro), options))

    @_takes(CompareOptions)
    def compare(
        self, repro: Place, *, torch: Names | None, **options: Unpack[CompareOptions]
    ) -> documents.Comparison:
        """Show what differs between two builds. `trace` is a folder for their TORCH_TRACE logs."""
        from regtrack.tracker.compare.compare import compare

        with self._bench(options["repo"]) as bench:
            return _document(compare(bench, bench.repros.find(repro), words(torch), options))

    @overload
    def triage(self, sources: Place, **options: Unpack[TriageOptions]) -> documents.Triage: ...

    @overload
    def triage(
        self, sources: Names, **options: Unpack[TriageOptions]
    ) -> documents.Triage | documents.Triages: ...

    @_takes(TriageOptions)
    def triage(self, sources: Names, **options: Unpack[TriageOptions]) -> Any:
        """From a report to a finished comment. For several, the answers are under "triages"."""
        from regtrack.tools.triage.triage import triage_all

        with self._bench(options["repo"]) as bench:
            return _document(triage_all(bench, words(sources), options))

    @_takes(SweepOptions)
    def sweep(self, query: Place, **options: Unpack[SweepOptions]) -> documents.Sweep:
        """Sort the issues of a search of GitHub, or of a folder, and draft each one's next step."""
        from regtrack.tools.sweep.sweep import sweep

        with self._bench(options["repo"]) as bench:
            return _document(sweep(bench, os.fspath(query), options))

    def _post_line(self, ledger: Place, stamp: str, command: Sequence[str]) -> int:
        """Carry out one line of a sweep's post.sh. Returns the status that the script goes by."""
        from regtrack.tools.sweep.ledger import PostLedger
        from regtrack.tools.sweep.post import post_line

        with self._bench():
            return post_line(
                PostLedger(Path(ledger)), stamp, command, self.settings, self._progress
            )

    @_takes(ExecOptions)
    def exec(self, command: Sequence[str], **options: Unpack[ExecOptions]) -> int:
        """Run any command in a build, with this process's streams. Returns its exit code."""
        from regtrack.tracker.run.execute import execute

        with self._bench(options["repo"]) as bench:
            return execute(bench, words(command), options)

    # Repros and their results

    def import_issue(
        self,
        source: Place,
        *,
        output: Place | None = None,
        blocks: Sequence[int] = (),
        yes: bool = False,
        run: bool = False,
    ) -> documents.Imported:
        """Write a repro from an issue, a saved text or a script. `yes` accepts its packages."""
        from regtrack.tools.importing.importing import import_issue

        with self._bench() as bench:
            found = import_issue(bench, os.fspath(source), word(output), blocks, yes=yes, run=run)
            return _document(found)

    def list(self, *, tags: Names | None = None) -> documents.Listing:
        """List the repros."""
        from regtrack.tracker.repros.listing import listing

        with self._bench() as bench:
            return _document(listing(bench, words(tags)))

    def show(self, repro: Place) -> documents.Shown:
        """A repro's header, source, trials, bisections, revisions and findings."""
        from regtrack.tracker.repros import history

        with self._bench() as bench:
            return _document(history.show(bench.existing_store, bench.repros.find(repro)))

    def log(self, trial: int) -> documents.LoggedTrial:
        """All that is stored of a trial."""
        from regtrack.tracker.repros import history

        with self._bench() as bench:
            return _document(history.log(bench.store, trial))

    def new(self, name: str, *, title: str = "", tags: Names | None = None) -> documents.Written:
        """Start a repro in the first repro folder, or else here."""
        from regtrack.tracker.repros.listing import new

        with self._bench() as bench:
            return _document(new(bench.settings, name, title, words(tags)))

    def forget(self, repro: Place) -> documents.Forgotten:
        """Delete all that is stored of a repro. Its file stays."""
        from regtrack.tracker.repros import history

        with self._bench() as bench:
            return _document(history.forget(bench.store, os.fspath(repro)))

    def export(
        self,
        repros: Names | None = None,
        *,
        format: str = "markdown",
        width: int = 100,
        paint: Callable[[str, str], str] = lambda text, outcome: text,
        output: Place | None = None,
        operators: bool = False,
        **filters: Unpack[StatusFilters],
    ) -> str:
        """The status as markdown, comment, csv, json, junit, html, or text `width` columns wide.

        The text is fit to post. With `output` it is also written to that file. With
        `operators` it is the table of what hunts have tried, in place of the status.
        """
        from regtrack.tracker.status.status import export

        with self._bench() as bench:
            if operators:
                from regtrack.tools.hunt.table import export_operators

                return export_operators(bench, str(format), word(output))
            return export(bench, words(repros), filters, str(format), width, paint, word(output))

    def status(
        self, repros: Names | None = None, **filters: Unpack[StatusFilters]
    ) -> documents.StatusReport:
        """What broke, what can be closed, and each repro's state."""
        from regtrack.tracker.status.status import report

        with self._bench() as bench:
            return _document(report(bench, words(repros), filters))

    def repro_names(self) -> builtins.list[str]:
        """The names of the repros, found without reading any."""
        with self._bench() as bench:
            return list(bench.catalog.paths)

    # Fixes

    def fixes(
        self,
        names: Names | None = None,
        *,
        torch: Names | None = None,
        tags: Names | None = None,
        device: str = "auto",
    ) -> documents.FixReport:
        """What each fix does on each build. With `torch` it first runs the missing trials."""
        from regtrack.tracker.fixes.assess import assess

        with self._bench() as bench:
            return _document(assess(bench, words(names), words(torch), words(tags), device))

    def make_fix(
        self,
        patch: Place,
        *,
        torch: Place | None = None,
        name: str | None = None,
        output: Place | None = None,
        repo: Place | None = None,
    ) -> documents.Written:
        """Turn a diff or pr:N into a fix, in the first folder of fixes or else here."""
        from regtrack.tracker.fixes.make import make

        with self._bench(repo) as bench:
            return _document(make(bench, os.fspath(patch), word(torch), name, word(output)))

    def export_fixes(
        self, names: Names | None = None, *, output: Place = "torch_fixes.py"
    ) -> documents.ExportedFixes:
        """Write fixes as one file that needs only torch."""
        from regtrack.tracker.fixes.export import export_fixes

        with self._bench() as bench:
            return _document(
                export_fixes(self.settings, bench.outputs, words(names), os.fspath(output))
            )

    # Builds, the database and the machine

    def builds(self) -> documents.CacheContents:
        """List the cached and registered builds."""
        from regtrack.tracker.upkeep import builds

        with self._bench() as bench:
            return _document(builds.listed(bench.cache, self.settings.cache_size))

    def build_names(self) -> builtins.list[str]:
        """The versions of the cached builds."""
        with self._bench() as bench:
            return [build.version for build in bench.cache.builds()]

    def add_builds(self, names: Names) -> documents.Builds:
        """Install builds, or register your own interpreters."""
        from regtrack.tracker.upkeep import builds

        with self._bench() as bench:
            return _document(builds.add(bench.provider, bench.resolver.many(words(names))))

    def remove_builds(self, names: Names) -> documents.Builds:
        """Delete cached builds, or forget registered ones. Their results stay."""
        from regtrack.tracker.upkeep import builds

        with self._bench() as bench:
            return _document(builds.remove(bench.cache, words(names)))

    def prune_builds(self, *, max_size: str | int | None = None) -> documents.PrunedCache:
        """Evict the least recently used builds, and delete leftovers and kept folders."""
        from regtrack.tracker.upkeep import builds

        with self._bench() as bench:
            return _document(builds.prune(bench.cache, max_size, self.settings.cache_size))

    def containing(self, ref: str, *, repo: Place = ".") -> documents.Containing:
        """Name the first nightly and release that hold a commit."""
        from regtrack.tracker.upkeep.containing import containing
        from regtrack.tracker.upstream.checkout import Checkout

        with self._bench():
            return _document(containing(Checkout(Path(repo)), ref))

    def merge(self, sources: Names) -> documents.Merged:
        """Add the results of other databases to this one. They are only read."""
        from regtrack.tracker.upkeep import database

        with self._bench():
            return _document(database.merge(self.settings, words(sources)))

    def backup(self, target: Place | None = None) -> documents.Written:
        """Copy the database safely, even while it is in use."""
        from regtrack.tracker.upkeep import database

        with self._bench():
            return _document(database.backup(self.settings, word(target)))

    def prune(
        self, *, older_than: int = 90, thin: bool = False, dry_run: bool = False
    ) -> documents.PrunedDatabase:
        """Delete logs older than so many days, and shrink the database."""
        from regtrack.tracker.upkeep import database

        with self._bench():
            return _document(database.prune(self.settings, older_than, thin=thin, dry_run=dry_run))

    def doctor(self, *, gpu: bool = False, torch: Place | None = None) -> documents.Checks:
        """Check the machine. With `gpu`, prove the GPU path by real trials."""
        from regtrack.tracker.doctor import doctor
        from regtrack.tracker.doctor import gpu as of_gpu

        with self._bench() as bench:
            return _document((of_gpu if gpu else doctor).examine(bench, word(torch)))
