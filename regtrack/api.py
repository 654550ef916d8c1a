"""The public Python API: `Session`, with one short method for each command."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

import msgspec

from regtrack.model.options import (
    Names,
    Place,
    SearchOptions,
    StatusFilters,
    TriageOptions,
    TrialOptions,
    word,
    words,
)
from regtrack.model.posting import Posting
from regtrack.support.budget import Budget
from regtrack.support.errors import from_os
from regtrack.support.progress import Progress
from regtrack.support.settings import load_settings
from regtrack.wiring import Wiring
from regtrack.workflows.repros import Selection

if TYPE_CHECKING:
    from regtrack import documents

__all__ = ["Session", "StatusFilters", "TrialOptions"]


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
    def _parts(self, repo: Place | None = None) -> Iterator[Wiring]:
        """New parts for one command, so that it sees files and builds afresh."""
        try:
            with ExitStack() as resources:
                self._resources = resources
                yield Wiring(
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

    def run(
        self,
        repros: Names | None = None,
        *,
        all: bool = False,
        tags: Names | None = None,
        torch: Names | None = None,
        compare_fixes: bool = False,
        patch: Place | None = None,
        revert: Place | None = None,
        measure: Names | None = None,
        keep: bool = False,
        plain: bool = False,
        repeat: int = 1,
        missing: bool = False,
        shard: str | None = None,
        check: bool = False,
        git_bisect: bool = False,
        repo: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> documents.Batch:
        """Run repros on builds of torch and store the outcomes."""
        from regtrack.workflows.run import RunFlags

        flags = RunFlags(
            builds=words(torch),
            compare_fixes=compare_fixes,
            patch=word(patch),
            revert=word(revert),
            measure=words(measure),
            keep=keep,
            plain=plain,
            repeat=repeat,
            missing=missing,
            shard=shard,
            check=check,
            git_bisect=git_bisect,
        )
        with self._parts(repo) as parts:
            return _document(
                parts.runner.run(Selection(words(repros), words(tags), all), flags, options)
            )

    @overload
    def bisect(self, repros: Place, **options: Unpack[SearchOptions]) -> documents.Bisection: ...

    @overload
    def bisect(
        self, repros: Place, *, metric: str, **options: Unpack[SearchOptions]
    ) -> documents.MetricHistory: ...

    @overload
    def bisect(
        self,
        repros: Names | None = None,
        *,
        all: bool = False,
        tags: Names | None = None,
        metric: str | None = None,
        each: Callable[[Any], object] | None = None,
        **options: Unpack[SearchOptions],
    ) -> (
        documents.Bisection
        | documents.MetricHistory
        | documents.Bisections
        | documents.MetricHistories
    ): ...

    def bisect(
        self,
        repros: Names | None = None,
        *,
        all: bool = False,
        tags: Names | None = None,
        start: Place | None = None,
        end: Place | None = None,
        repo: Place | None = None,
        metric: str | None = None,
        threshold: float | str = 0.1,
        budget: float | None = None,
        package: str | None = None,
        torch: Place | None = None,
        confidence: float = 0.95,
        repeat: int = 1,
        max_repeat: int = 100,
        scan: bool = False,
        each: Callable[[Any], object] | None = None,
        **options: Unpack[TrialOptions],
    ) -> Any:
        """Find when a bug regressed or was fixed, or when `metric` changed.

        With `package`, the bounds are its versions and `torch` is held still. `each` is given
        every answer as it comes. For several repros the answers are under "bisections".
        """
        from regtrack.workflows.bisect import SearchFlags

        flags = SearchFlags(
            start=word(start),
            end=word(end),
            package=package,
            torch=word(torch),
            threshold=threshold,
            budget=budget,
            confidence=confidence,
            repeat=repeat,
            max_repeat=max_repeat,
            scan=scan,
        )
        selection = Selection(words(repros), words(tags), all)
        with self._parts(repo) as parts:
            return _document(
                parts.bisector.bisect(
                    selection, metric, flags, options, lambda one: each and each(_document(one))
                )
            )

    def explain(
        self,
        repro: Place,
        *,
        start: Place | None = None,
        end: Place | None = None,
        repo: Place | None = None,
        metric: str | None = None,
        budget: float | None = None,
        output: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> documents.Explanation:
        """Name the functions that fixed or caused a bug, and save them as a patch."""
        from regtrack.workflows.explain.explain import ExplainFlags

        flags = ExplainFlags(
            start=word(start), end=word(end), budget=budget, output=word(output), metric=metric
        )
        with self._parts(repo) as parts:
            return _document(parts.explainer.explain(parts.repros.find(repro), flags, options))

    def reduce(
        self,
        repro: Place,
        *,
        torch: Place | None = None,
        good: Names | None = None,
        budget: float = 600,
        output: Place | None = None,
        as_test: bool = False,
        as_guard: bool = False,
        **options: Unpack[TrialOptions],
    ) -> documents.Reduction:
        """Write the smallest readable script with the same bug. Ctrl-C returns the best so far."""
        from regtrack.workflows.reduce import ReduceFlags

        flags = ReduceFlags(
            torch=word(torch),
            good=words(good),
            budget=budget,
            output=word(output),
            as_test=as_test,
            as_guard=as_guard,
        )
        with self._parts() as parts:
            return _document(parts.reducer.reduce(parts.repros.find(repro), flags, options))

    def ablate(
        self,
        repro: Place,
        *,
        torch: Place | None = None,
        budget: float | None = None,
        **options: Unpack[TrialOptions],
    ) -> documents.Ablation:
        """Name the lowest layer that fails, and any setting that works around the bug."""
        with self._parts() as parts:
            return _document(
                parts.ablator.ablate(parts.repros.find(repro), word(torch), Budget(budget), options)
            )

    def workaround(
        self,
        repro: Place,
        *,
        torch: Place | None = None,
        budget: float = 900,
        **options: Unpack[TrialOptions],
    ) -> documents.Workarounds:
        """Find the smallest changes that avoid the bug and keep the compiler on."""
        with self._parts() as parts:
            return _document(
                parts.workaround_finder.find(
                    parts.repros.find(repro), word(torch), Budget(budget), options
                )
            )

    def compare(
        self,
        repro: Place,
        *,
        torch: Names | None,
        metrics: Names | None = None,
        budget: float | None = None,
        trace: Place | None = None,
        repo: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> documents.Comparison:
        """Show what differs between two builds. `trace` is a folder for their TORCH_TRACE logs."""
        with self._parts(repo) as parts:
            return _document(
                parts.comparer.compare(
                    parts.repros.find(repro),
                    words(torch),
                    words(metrics),
                    word(trace),
                    Budget(budget),
                    options,
                )
            )

    @overload
    def triage(self, sources: Place, **options: Unpack[TriageOptions]) -> documents.Triage: ...

    @overload
    def triage(
        self, sources: Names, **options: Unpack[TriageOptions]
    ) -> documents.Triage | documents.Triages: ...

    def triage(
        self,
        sources: Names,
        *,
        start: Place | None = None,
        end: Place | None = None,
        budget: float = 1800,
        output: Place | None = None,
        yes: bool = False,
        repo: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> Any:
        """From a report to a finished comment. For several, the answers are under "triages"."""
        from regtrack.workflows.triage.triage import TriageFlags

        flags = TriageFlags(
            start=word(start), end=word(end), budget=budget, output=word(output), yes=yes
        )
        with self._parts(repo) as parts:
            return _document(parts.triager.triage_all(words(sources), flags, options))

    def sweep(
        self,
        query: Place,
        *,
        limit: int | None = None,
        start: Place | None = None,
        end: Place | None = None,
        budget: float = 3600,
        output: Place | None = None,
        yes: bool = False,
    ) -> documents.Sweep:
        """Sort the issues of a search of GitHub, or of a folder, and draft each one's next step."""
        from regtrack.workflows.sweep.sweep import Question

        folder = Path(output or "sweep")
        question = Question(os.fspath(query), limit, word(start), word(end), budget, folder, yes)
        with self._parts() as parts:
            return _document(parts.sweeper.sweep(question))

    def _post_line(self, ledger: Place, stamp: str, command: Sequence[str]) -> int:
        """Carry out one line of a sweep's post.sh. Returns the status that the script goes by."""
        from regtrack.workflows.sweep.ledger import Ledger
        from regtrack.workflows.sweep.post import post_line

        with self._parts():
            return post_line(Ledger(Path(ledger)), stamp, command, self.settings, self._progress)

    def exec(
        self,
        command: Sequence[str],
        *,
        torch: Place | None = None,
        patch: Place | None = None,
        revert: Place | None = None,
        repo: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> int:
        """Run any command in a build, with this process's streams. Returns its exit code."""
        with self._parts(repo) as parts:
            return parts.shell.execute(
                words(command), word(torch), word(patch), word(revert), options
            )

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
        with self._parts() as parts:
            imported = parts.importer.write_new(os.fspath(source), word(output), blocks, yes=yes)
            return _document(parts.runner.try_imported(imported) if run else imported)

    def list(self, *, tags: Names | None = None) -> documents.Listing:
        """List the repros."""
        with self._parts() as parts:
            return _document(parts.repros.listing(words(tags)))

    def show(self, repro: Place) -> documents.Shown:
        """A repro's header, source, trials, bisections, revisions and findings."""
        from regtrack.workflows import history

        with self._parts() as parts:
            return _document(history.show(parts.existing_store, parts.repros.find(repro)))

    def log(self, trial: int) -> documents.LoggedTrial:
        """All that is stored of a trial."""
        from regtrack.workflows import history

        with self._parts() as parts:
            return _document(history.log(parts.store, trial))

    def new(self, name: str, *, title: str = "", tags: Names | None = None) -> documents.Written:
        """Start a repro in the first repro folder, or else here."""
        with self._parts() as parts:
            return _document(parts.repros.new(name, title, words(tags)))

    def forget(self, repro: Place) -> documents.Forgotten:
        """Delete all that is stored of a repro. Its file stays."""
        from regtrack.workflows import history

        with self._parts() as parts:
            return _document(history.forget(parts.store, os.fspath(repro)))

    def export(
        self,
        repros: Names | None = None,
        *,
        format: str = "markdown",
        width: int = 100,
        paint: Callable[[str, str], str] = lambda text, outcome: text,
        output: Place | None = None,
        **filters: Unpack[StatusFilters],
    ) -> str:
        """The status as markdown, comment, csv, json, junit, html, or text `width` columns wide.

        The text is fit to post. With `output` it is also written to that file.
        """
        with self._parts() as parts:
            return parts.statuses.export(
                words(repros), filters, str(format), width, paint, word(output)
            )

    def status(
        self, repros: Names | None = None, **filters: Unpack[StatusFilters]
    ) -> documents.StatusReport:
        """What broke, what can be closed, and each repro's state."""
        with self._parts() as parts:
            return _document(parts.statuses.report(words(repros), filters))

    def repro_names(self) -> builtins.list[str]:
        """The names of the repros, found without reading any."""
        with self._parts() as parts:
            return list(parts.catalog.paths)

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
        with self._parts() as parts:
            return _document(
                parts.fix_assessor.assess(words(names), words(torch), words(tags), device)
            )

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
        with self._parts(repo) as parts:
            return _document(
                parts.fix_maker.make(os.fspath(patch), word(torch), name, word(output))
            )

    def export_fixes(
        self, names: Names | None = None, *, output: Place = "torch_fixes.py"
    ) -> documents.ExportedFixes:
        """Write fixes as one file that needs only torch."""
        from regtrack.workflows.fix_export import export_fixes

        with self._parts() as parts:
            return _document(
                export_fixes(self.settings, parts.outputs, words(names), os.fspath(output))
            )

    # Builds, the database and the machine

    def builds(self) -> documents.CacheContents:
        """List the cached and registered builds."""
        from regtrack.workflows import builds

        with self._parts() as parts:
            return _document(builds.listed(parts.cache, self.settings.cache_size))

    def build_names(self) -> builtins.list[str]:
        """The versions of the cached builds."""
        with self._parts() as parts:
            return [build.version for build in parts.cache.builds()]

    def add_builds(self, names: Names) -> documents.Builds:
        """Install builds, or register your own interpreters."""
        from regtrack.workflows import builds

        with self._parts() as parts:
            return _document(builds.add(parts.provider, parts.resolver.many(words(names))))

    def remove_builds(self, names: Names) -> documents.Builds:
        """Delete cached builds, or forget registered ones. Their results stay."""
        from regtrack.workflows import builds

        with self._parts() as parts:
            return _document(builds.remove(parts.cache, words(names)))

    def prune_builds(self, *, max_size: str | int | None = None) -> documents.PrunedCache:
        """Evict the least recently used builds, and delete leftovers and kept folders."""
        from regtrack.workflows import builds

        with self._parts() as parts:
            return _document(builds.prune(parts.cache, max_size, self.settings.cache_size))

    def containing(self, ref: str, *, repo: Place = ".") -> documents.Containing:
        """Name the first nightly and release that hold a commit."""
        from regtrack.upstream.checkout import Checkout
        from regtrack.upstream.containing import containing

        with self._parts():
            return _document(containing(Checkout(Path(repo)), ref))

    def merge(self, sources: Names) -> documents.Merged:
        """Add the results of other databases to this one. They are only read."""
        from regtrack.workflows import database

        with self._parts():
            return _document(database.merge(self.settings, words(sources)))

    def backup(self, target: Place | None = None) -> documents.Written:
        """Copy the database safely, even while it is in use."""
        from regtrack.workflows import database

        with self._parts():
            return _document(database.backup(self.settings, word(target)))

    def prune(
        self, *, older_than: int = 90, thin: bool = False, dry_run: bool = False
    ) -> documents.PrunedDatabase:
        """Delete logs older than so many days, and shrink the database."""
        from regtrack.workflows import database

        with self._parts():
            return _document(database.prune(self.settings, older_than, thin=thin, dry_run=dry_run))

    def doctor(self, *, gpu: bool = False, torch: Place | None = None) -> documents.Checks:
        """Check the machine. With `gpu`, prove the GPU path by real trials."""
        with self._parts() as parts:
            return _document((parts.gpu_doctor if gpu else parts.doctor).examine(word(torch)))
