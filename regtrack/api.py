"""The public Python API, and the one place where the parts are wired together.

Parts are imported and made when they are first needed, so that light commands stay quick.
"""

from __future__ import annotations

import builtins
import functools
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypedDict, TypeVar, Unpack

import msgspec

from regtrack.catalog.folders import Catalog
from regtrack.model import simulation
from regtrack.model.posting import Posting
from regtrack.model.repro import Repro
from regtrack.model.request import Request
from regtrack.model.signatures import Signature, parse_signature
from regtrack.support.errors import InputError, from_os
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.support.settings import load_settings
from regtrack.trials import requests as choosing
from regtrack.trials.requests import Names, TrialOptions, word, words
from regtrack.worker.simulation import card

if TYPE_CHECKING:
    from regtrack.builds.cache import Cache
    from regtrack.builds.layers import Layers
    from regtrack.builds.provider import Provider
    from regtrack.builds.resolver import Resolver
    from regtrack.execution.protocol import Executor
    from regtrack.model.build import Candidate
    from regtrack.model.results.batch import Batch
    from regtrack.store.store import Store
    from regtrack.trials.finder import Finder
    from regtrack.trials.known_builds import KnownBuilds
    from regtrack.trials.trials import Trials
    from regtrack.workflows.run import Options

__all__ = ["Document", "Session", "StatusFilters", "TrialOptions"]
Document = dict[str, Any]  # what --json prints
Place = str | os.PathLike[str]
P = ParamSpec("P")
T = TypeVar("T")


class StatusFilters(TypedDict, total=False):
    tags: Names | None
    states: Names | None
    device: str
    torch: Names | None
    since: str | None
    refresh: bool  # first ask GitHub which issues are open
    scripts: bool  # include one-off scripts


def _document(answer: object) -> Document:
    return {"schema": 1, **msgspec.json.decode(msgspec.json.encode(answer))}


def _command(method: Callable[Concatenate[Session, P], T]) -> Callable[Concatenate[Session, P], T]:
    """A command raises only regtrack's own errors, and leaves no process or lock behind."""

    @functools.wraps(method)
    def command(session: Session, /, *args: P.args, **kwargs: P.kwargs) -> T:
        session._depth += 1
        try:
            return method(session, *args, **kwargs)
        except OSError as error:
            raise from_os(error) from error
        finally:
            session._depth -= 1
            if not session._depth:
                session.close()

    return command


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
        self.settings, self._given = load_settings(settings), settings
        self._progress = progress if isinstance(progress, Progress) else Progress(progress)
        self._sandbox, self._trust = sandbox, trust
        self._resources, self._depth = ExitStack(), 0
        # What is private in the results so far. Paths stay usable from the current folder.
        self.posting = Posting([] if Path.cwd() in Path.home().parents else [Path.cwd()])

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Every command ends with this, so that the next one sees files and builds afresh."""
        self._resources.close()
        for name, value in vars(Session).items():
            if isinstance(value, cached_property):
                vars(self).pop(name, None)

    # The parts

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self.settings.repros)

    @cached_property
    def _outputs(self) -> Outputs:
        return Outputs(self.settings.data / "written")

    @cached_property
    def _store(self) -> Store:
        from regtrack.store.store import Store

        return self._resources.enter_context(closing(Store(self.settings.db)))

    @cached_property
    def _cache(self) -> Cache:
        from regtrack.builds.cache import Cache

        return Cache(self.settings.home)

    @cached_property
    def _provider(self) -> Provider:
        from regtrack.builds.provider import Provider

        return self._resources.enter_context(closing(Provider(self.settings, self._progress)))

    @cached_property
    def _resolver(self) -> Resolver:
        from regtrack.builds.resolver import Resolver

        return Resolver(self.settings, self._progress, lambda: self._executor.site.hardware)

    @cached_property
    def _layers(self) -> Layers:
        from regtrack.builds.layers import Layers

        return Layers(
            self.settings.home, lambda version: self._resolver.sources().indexes_of(version)
        )

    @cached_property
    def _executor(self) -> Executor:
        from regtrack.execution.local.executor import LocalExecutor

        if self.settings.executor == "slurm":
            from regtrack.execution.slurm.executor import SlurmExecutor

            return self._resources.enter_context(
                closing(SlurmExecutor(self.settings, self._progress))
            )
        return self._resources.enter_context(closing(LocalExecutor(self.settings, self._progress)))

    @cached_property
    def _trials(self) -> Trials:
        from regtrack.execution.local.sandbox import unavailable
        from regtrack.trials.trials import Trials
        from regtrack.trials.trust import Trust

        trust = Trust(self.settings, self._progress, unavailable, self._sandbox, self._trust)
        return Trials(
            self._executor, self._store, self._layers, trust, self.settings, self._progress
        )

    def _finder(self, repo: Place | None = None) -> Finder:
        from regtrack.trials.finder import Finder

        if repo is None:
            return Finder(self._resolver, self._provider, self._progress)
        from regtrack.upstream.checkout import Checkout

        return Finder(self._resolver, self._provider, self._progress, Checkout(Path(repo)))

    def _follow(self, repros: Callable[[], Sequence[Repro]]) -> None:
        if self.settings.db.exists():
            from regtrack.workflows.history import follow_moves

            follow_moves(self._store, self._catalog, repros, self._progress)

    def _find(self, name: Place) -> Repro:
        return self._repros(name, None, False, [])[0]

    def _repros(
        self,
        names: Names | None,
        tags: Names | None,
        everything: bool,
        unreadable: builtins.list[str],
    ) -> builtins.list[Repro]:
        def warn(problem: InputError) -> None:
            unreadable.append(str(problem))
            self._progress.warn(problem)

        repros = choosing.choose_repros(
            self._catalog, words(names), words(tags), everything, warn, lambda: self._store
        )
        self._follow(lambda: repros)
        return repros

    def _requests(
        self, repros: Sequence[Repro], options: TrialOptions, *builds: Names | None
    ) -> tuple[builtins.list[Request], Signature | None]:
        from regtrack.builds.runtime import exported_settings

        variant, text = choosing.variant_of(self.settings, options), options.get("signature")
        requests = [choosing.request_of(repro, variant, options) for repro in repros]
        requests = choosing.with_exported(requests, exported_settings(), self._progress)
        for request in requests:
            self.posting.add(request.repro, request.variant.env, request.variant.args)
        signature = parse_signature(text) if text else None
        own = any(
            os.path.exists(os.path.expanduser(text)) for each in builds for text in words(each)
        )
        for request in [each for each in requests if each.device == simulation.DEVICE][:1]:
            simulated = card.CARDS[request.variant.gpu_arch or card.DEFAULT]
            self._resolver.use_cuda_wheels(simulated.capability)
        self._trials.admit(repros, options.get("device", "auto"), own_build=own)
        return requests, signature

    def _subject(
        self, name: Place, options: TrialOptions, *builds: Names | None
    ) -> tuple[Request, Signature | None]:
        (request,), signature = self._requests([self._find(name)], options, *builds)
        return request, signature or request.repro.signature

    def _batch(
        self, candidates: Sequence[Candidate], requests: Sequence[Request], options: Options
    ) -> Batch:
        from regtrack.workflows.run import run_batch

        return run_batch(
            self._trials, self._provider, self._progress, candidates, requests, options
        )

    def _learned(self, request: Request) -> Request:
        """With the signature that its reported version shows."""
        from regtrack.trials.learning import learn_on_reported

        repro = learn_on_reported(self._trials, self._finder(), self._outputs, request)
        return replace(request, repro=repro)

    def _known_builds(self, request: Request, signature: Signature | None) -> KnownBuilds:
        from regtrack.trials.known_builds import KnownBuilds

        devices = ("cpu", "cuda") if request.device == "auto" else (request.device,)
        trials = [
            t for device in devices for t in self._trials.history(replace(request, device=device))
        ]
        return KnownBuilds(self._finder(), trials, signature)

    def _keep(
        self, kind: str, request: Request, signature: Signature | None, answer: object
    ) -> Document:
        self._store.add_finding(
            request, kind, answer, signature, self._trials.inputs_of(request.repro)
        )
        return _document(answer)

    # Running and searching

    @_command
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
    ) -> Document:
        """Run repros on builds of torch and store the outcomes."""
        from regtrack.trials import learning as verify
        from regtrack.workflows import run
        from regtrack.workflows.patches import patcher

        unreadable: builtins.list[str] = []
        chosen = run.in_shard(self._repros(repros, tags, all, unreadable), shard)
        options |= {
            "fixes": options.get("fixes") or compare_fixes,
            "cold": options.get("cold", False) or git_bisect,
        }
        requests, signature = self._requests(chosen, options, torch)
        requests = run.planned(requests, compare_fixes, keep, words(measure), plain)
        if git_bisect and (len(requests) != 1 or len(words(torch)) > 1 or missing):
            raise InputError("--git-bisect runs one repro on one build, afresh.", "Name just one.")
        finder = self._finder(repo)
        lay = patcher(word(patch), word(revert), self.settings, finder.checkout)
        how = run.Options(repeat, missing, check, lay, signature)
        batch = self._batch(finder.many(words(torch), own_only=git_bisect), requests, how)
        if not (signature or git_bisect or plain):
            verify.learn_in_batch(self._store, self._outputs, self._progress, chosen, batch)
        batch.unreadable = unreadable
        return _document(batch)

    @_command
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
        budget: float = 3600,
        package: str | None = None,
        torch: Place | None = None,
        confidence: float = 0.95,
        repeat: int = 1,
        max_repeat: int = 100,
        scan: bool = False,
        each: Callable[[Document], object] | None = None,
        **options: Unpack[TrialOptions],
    ) -> Document:
        """Find when a bug regressed or was fixed, or when `metric` changed.

        With `package`, the bounds are its versions and `torch` is held still. `each` is given
        every answer as it comes. For several repros the answers are under "bisections".
        """
        from regtrack.bisection.prober import Prober
        from regtrack.trials.learning import awaits_signature
        from regtrack.workflows.bisect import Search, plan_search

        given = {name: self._given.get(name) for name in ("timeout", "memory", "channel", "python")}
        bounds = word(start), word(end), word(torch)
        search = Search(
            *bounds,
            metric,
            threshold,
            budget,
            package,
            confidence,
            repeat,
            max_repeat,
            scan,
            given | {"repo": repo},
        )
        requests, signature = self._requests(
            self._repros(repros, tags, all, []), options, start, end, torch
        )
        find, results = plan_search(search, self._finder(repo), self._store), []
        for request in requests:
            self._progress.say(f"Bisecting {request.repro.name}")
            request = (
                self._learned(request)
                if awaits_signature(request.repro) and not signature
                else request
            )
            wanted = signature or request.repro.signature
            results.append(
                _document(
                    find(
                        Prober(
                            self._trials,
                            self._provider,
                            self._progress,
                            request,
                            wanted,
                            len(requests) > 1,
                        )
                    )
                )
            )
            if each:
                each(results[-1])
        return (
            results[0]
            if len(results) == 1 and not (all or tags)
            else {"schema": 1, "bisections": results}
        )

    @_command
    def explain(
        self,
        repro: Place,
        *,
        start: Place | None = None,
        end: Place | None = None,
        repo: Place | None = None,
        metric: str | None = None,
        budget: float = 600,
        output: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> Document:
        """Name the functions that fixed or caused a bug, and save them as a patch."""
        from regtrack.workflows.explain import explain, transition

        path = self._outputs.named(Path(output), "patch") if output else None
        request, signature = self._subject(repro, options, start, end)
        finder = self._finder(repo)
        sure = 0.75 if start and end else 0.95  # the search itself runs both sides again
        case = transition.choose(
            self._store,
            request,
            signature,
            tuple(word(bound) for bound in (start, end)),
            metric,
            lambda: self.bisect(
                repro, start=start, end=end, repo=repo, metric=metric, confidence=sure, **options
            ),
            self._progress,
        )
        corpus = Catalog(()).all(self._progress.warn)
        answer = explain.explain(
            self._trials, finder, self._store, case, corpus, budget, path, self._outputs
        )
        return (
            _document(answer) if metric else self._keep("explain", case.request, signature, answer)
        )

    @_command
    def reduce(
        self,
        repro: Place,
        *,
        torch: Place | None = None,
        good: Names | None = None,
        budget: float = 600,
        output: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> Document:
        """Write the smallest readable script with the same bug. Ctrl-C returns the best so far."""
        from regtrack.reducing.reduce import reduce

        request, signature = self._subject(repro, options, torch)
        script = request.repro.path
        if output:
            path = self._outputs.named(Path(output), "reduced script", [script])
        else:
            path = self._outputs.unused(Path(f"{script.stem}_reduced.py"), "reduced script")
        finder, known = self._finder(), self._known_builds(request, signature)
        failing = finder.one(os.fspath(torch)) if torch else known.failing()
        passing = [*map(finder.one, words(good))] or known.passing(failing)
        with ExitStack() as stack:
            bad, *goods = (stack.enter_context(self._provider.use(c)) for c in (failing, *passing))
            answer = reduce(
                self._trials,
                self._progress,
                request,
                signature,
                bad,
                goods,
                bool(good),
                budget,
                path,
                self.posting,
            )
        return self._keep("reduce", request, signature, answer)

    @_command
    def ablate(
        self, repro: Place, *, torch: Place | None = None, **options: Unpack[TrialOptions]
    ) -> Document:
        """Name the lowest layer that fails, and any setting that works around the bug."""
        from regtrack.workflows.ablate import ablate

        request, signature = self._subject(repro, options, torch)
        failing = (
            self._finder().one(os.fspath(torch))
            if torch
            else self._known_builds(request, signature).failing()
        )
        with self._provider.use(failing) as build:
            answer = ablate(self._trials, self._progress, build, request, signature)
        return self._keep("ablate", request, signature, answer)

    @_command
    def compare(
        self,
        repro: Place,
        *,
        torch: Names | None,
        trace: Place | None = None,
        repo: Place | None = None,
        **options: Unpack[TrialOptions],
    ) -> Document:
        """Show what differs between two builds. `trace` is a folder for their TORCH_TRACE logs."""
        from regtrack.workflows.compare import compare

        request, signature = self._subject(repro, options, torch)
        return _document(
            compare(
                self._trials,
                self._finder(repo),
                words(torch),
                request,
                signature,
                Path(trace) if trace else None,
                self._outputs,
            )
        )

    @_command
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
    ) -> Document:
        """From a report to a finished comment. For several, the answers are under "triages"."""
        from regtrack.builds.runtime import exported_settings
        from regtrack.importing.draft import read_report
        from regtrack.status.loading import Filters, load_status
        from regtrack.workflows.importing import Importer
        from regtrack.workflows.triage import Steps, triage_all

        importer = Importer(self.settings, self._outputs, self._progress, yes)

        def steps_with(given: TrialOptions) -> Steps:
            return Steps(
                find=self._find,
                write=lambda text, folder: importer.repro_of(
                    read_report(text, self.settings), folder
                ),
                reproduce=lambda name: self._first_run(name, given),
                bisect=lambda name: self.bisect(name, start=start, end=end, repo=repo, **given),
                reduce=functools.partial(self.reduce, **given),
                ablate=functools.partial(self.ablate, **given),
                explain=functools.partial(self.explain, repo=repo, **given),
                posting=self.posting,
                status=lambda: load_status(self._store, self._catalog, Filters(scripts=True)),
            )

        if options.get("device", "auto") == "auto" and not self._trials.has_gpu:
            simulated = steps_with({**options, "device": simulation.DEVICE})
            steps = replace(steps_with({**options, "gpu_arch": None}), simulated=simulated)
        else:
            steps = steps_with(options)
        asked = [words(start), words(end), sorted(options.items()), exported_settings()]
        results = triage_all(
            steps,
            self._outputs,
            self._progress,
            words(sources),
            Path(output) if output else None,
            budget,
            asked,
        )
        return _document(results[0] if len(results) == 1 else {"triages": results})

    @_command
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
    ) -> Document:
        """Sort the issues of a search of GitHub, or of a folder, and draft each one's next step."""
        from regtrack.workflows.sweep.deeper import Deeper
        from regtrack.workflows.sweep.sweep import Question, Sweeper

        bounds: dict[str, Any] = {"start": start, "end": end}
        deeper = Deeper(
            bisect=functools.partial(self.bisect, **bounds),
            triage=functools.partial(self.triage, **bounds),
        )
        parts = self.settings, self._store, self._trials, self._finder(), self._outputs
        question = Question(
            os.fspath(query), limit, word(start), word(end), budget, Path(output or "sweep"), yes
        )
        return _document(Sweeper(*parts, self.posting, deeper).sweep(question))

    @_command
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
        from regtrack.workflows.execute import execute
        from regtrack.workflows.patches import patcher

        variant, finder = choosing.variant_of(self.settings, options), self._finder(repo)
        lay = patcher(word(patch), word(revert), self.settings, finder.checkout)
        with self._provider.use(finder.one(word(torch))) as build:
            return execute(
                self.settings.home,
                self._layers,
                lay(build) if lay else build,
                variant,
                words(command),
            )

    # Repros and their results

    def _first_run(self, name: Place, options: TrialOptions) -> Document:
        """On the reported version and the newest build."""
        from regtrack.trials import learning as verify
        from regtrack.workflows import run

        (request,), signature = self._requests([self._find(name)], options)
        builds = verify.first_builds(self._resolver, self._progress, request.repro)
        batch = self._batch(builds, [request], run.Options(signature=signature))
        if not (signature or request.repro.header.reviewed):
            verify.learn_from(self._store, self._outputs, self._progress, request.repro, batch)
        return _document(batch)

    @_command
    def import_issue(
        self,
        source: Place,
        *,
        output: Place | None = None,
        blocks: Sequence[int] = (),
        yes: bool = False,
        run: bool = False,
    ) -> Document:
        """Write a repro from an issue, a saved text or a script. `yes` accepts its packages."""
        from regtrack.importing.draft import read_report
        from regtrack.workflows.importing import Importer

        target = Path(output) if output else next(iter(self.settings.repros), Path())
        report = read_report(os.fspath(source), self.settings)
        importer = Importer(self.settings, self._outputs, self._progress, yes)
        is_folder = not output or target.is_dir()
        path, notes = importer.write_new(report, target, is_folder=is_folder, blocks=blocks)
        vars(self).pop("_catalog", None)
        ran = self._first_run(path.absolute(), {}) if run else None
        return _document({"file": str(path), "notes": notes, "run": ran})

    @_command
    def list(self, *, tags: Names | None = None) -> Document:
        """List the repros."""
        from regtrack.catalog.folders import with_tags

        repros = with_tags(self._catalog.all(self._progress.warn), words(tags), named=False)
        return _document({"repros": [*map(choosing.about, repros)]})

    @_command
    def show(self, repro: Place) -> Document:
        """A repro's header, source, trials, bisections, revisions and findings."""
        found = self._find(repro)
        history: Document = {"trials": [], "bisections": [], "revisions": [], "findings": None}
        if self.settings.db.exists():
            from regtrack.workflows.history import history_of

            history = history_of(self._store, found)
        more = {
            "argument": found.argument,
            "pattern": str(found.signature or ""),
            "source": found.source,
        }
        return _document({**choosing.about(found), "revision": found.revision, **more, **history})

    @_command
    def log(self, trial: int) -> Document:
        """All that is stored of a trial."""
        found, store = self._store.trial(trial), self._store
        texts = {
            "torch": found.build.label,
            "log": store.log(trial),
            "source": store.source(found.revision),
        }
        return _document(msgspec.to_builtins(found) | texts)

    @_command
    def new(self, name: str, *, title: str = "", tags: Names | None = None) -> Document:
        """Start a repro in the first repro folder, or else here."""
        from regtrack.catalog.template import new_repro

        return _document(
            {
                "file": str(
                    new_repro(name, next(iter(self.settings.repros), Path()), title, words(tags))
                )
            }
        )

    @_command
    def forget(self, repro: Place) -> Document:
        """Delete all that is stored of a repro. Its file stays."""
        from regtrack.workflows.history import forget

        return _document(forget(self._store, os.fspath(repro)))

    @_command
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
        place = self._outputs.named(Path(output), "export") if output else None
        text = self._status(repros, str(format), width, paint, filters, own_use=format == "text")
        if place:
            place.write(text)
        return text

    def _status(
        self,
        repros: Names | None,
        form: str,
        width: int,
        paint: Callable[[str, str], str],
        filters: StatusFilters,
        *,
        own_use: bool,
    ) -> str:
        from regtrack.report.formats import render
        from regtrack.status.loading import Filters, load_status

        device = str(filters.get("device", "auto"))
        tags, states, builds = (
            words(filters.get("tags")),
            words(filters.get("states")),
            words(filters.get("torch")),
        )
        wanted = Filters(
            words(repros),
            tags,
            states,
            None if device == "auto" else device,
            builds,
            filters.get("since"),
            filters.get("scripts", False),
        )
        self._follow(
            lambda: [
                *self._catalog.all(lambda problem: None),
                *(self._catalog.find(n) for n in words(repros) if os.path.isfile(n)),
            ]
        )
        if filters.get("refresh"):
            from regtrack.workflows.refresh import refresh

            refresh(
                self._store,
                self.settings,
                load_status(self._store, self._catalog, wanted).rows,
                self._progress.warn,
            )
        return render(
            load_status(self._store, self._catalog, wanted),
            self._store,
            form,
            width,
            paint,
            own_use=own_use,
        )

    @_command
    def status(self, repros: Names | None = None, **filters: Unpack[StatusFilters]) -> Document:
        """What broke, what can be closed, and each repro's state."""
        text = self._status(repros, "json", 0, lambda text, outcome: text, filters, own_use=True)
        return msgspec.json.decode(text, type=Document)

    def repro_names(self) -> builtins.list[str]:
        return [*Catalog(self.settings.repros).paths]

    # Fixes

    @_command
    def fixes(
        self,
        names: Names | None = None,
        *,
        torch: Names | None = None,
        tags: Names | None = None,
        device: str = "auto",
    ) -> Document:
        """What each fix does on each build. With `torch` it first runs the missing trials."""
        from regtrack.catalog.fixset import select_fixes
        from regtrack.workflows import fixes
        from regtrack.workflows.run import Options

        chosen, repros, keys = (
            select_fixes(self.settings.fixes, words(names)),
            self._repros(None, tags, True, []),
            [],
        )
        for candidate in self._resolver.many(words(torch)) if torch else ():
            stock, _ = self._requests(repros, {"device": device}, torch)
            with self._provider.use(candidate) as build:
                fixes.fill_in(
                    lambda b, asked: self._batch([b], asked, Options(missing=True)),
                    self._store,
                    build,
                    stock,
                    chosen,
                )
                keys.append(build.key)
        listed = [{"name": f.name, "revision": f.revision, "summary": f.summary} for f in chosen]
        return _document(
            {"fixes": listed, "results": fixes.assess(self._store, repros, chosen, keys or None)}
        )

    @_command
    def make_fix(
        self,
        patch: Place,
        *,
        torch: Place | None = None,
        name: str | None = None,
        output: Place | None = None,
        repo: Place | None = None,
    ) -> Document:
        """Turn a diff or pr:N into a fix, in the first folder of fixes or else here."""
        from regtrack.workflows.fix_files import make_fix
        from regtrack.workflows.patches import named_diff

        finder = self._finder(repo)
        diff = named_diff(os.fspath(patch), self.settings, finder.checkout)
        return _document(
            {
                "file": str(
                    make_fix(finder, diff, word(torch), name, Path(output) if output else None)
                )
            }
        )

    @_command
    def export_fixes(
        self, names: Names | None = None, *, output: Place = "torch_fixes.py"
    ) -> Document:
        """Write fixes as one file that needs only torch."""
        from regtrack.catalog.fixset import select_fixes
        from regtrack.workflows.fix_files import export_fixes

        chosen = select_fixes(self.settings.fixes, words(names))
        return _document(
            {
                "file": str(export_fixes(chosen, self._outputs.at(Path(output), "file of fixes"))),
                "fixes": [fix.name for fix in chosen],
            }
        )

    # Builds, the database and the machine

    @_command
    def builds(self) -> Document:
        """List the cached and registered builds."""
        from regtrack.workflows import builds

        return _document(builds.listed(self._cache, self.settings.cache_size))

    def build_names(self) -> builtins.list[str]:
        return [build.version for build in self._cache.builds()]

    @_command
    def add_builds(self, names: Names) -> Document:
        """Install builds, or register your own interpreters."""
        from regtrack.workflows import builds

        return _document(builds.add(self._provider, self._resolver.many(words(names))))

    @_command
    def remove_builds(self, names: Names) -> Document:
        """Delete cached builds, or forget registered ones. Their results stay."""
        from regtrack.workflows import builds

        return _document(builds.remove(self._cache, words(names)))

    @_command
    def prune_builds(self, *, max_size: str | int | None = None) -> Document:
        """Evict the least recently used builds, and delete leftovers and kept folders."""
        from regtrack.workflows import builds

        return _document(
            builds.prune(self._cache, self.settings.cache_size if max_size is None else max_size)
        )

    @_command
    def containing(self, ref: str, *, repo: Place = ".") -> Document:
        """Name the first nightly and release that hold a commit."""
        from regtrack.upstream.checkout import Checkout
        from regtrack.upstream.containing import containing

        return _document(containing(Checkout(Path(repo)), ref))

    @_command
    def merge(self, sources: Names) -> Document:
        """Add the results of other databases to this one. They are only read."""
        from regtrack.store import upkeep

        return _document({"added": upkeep.merge(self.settings.db, [*map(Path, words(sources))])})

    @_command
    def backup(self, target: Place | None = None) -> Document:
        """Copy the database safely, even while it is in use."""
        from regtrack.store import upkeep

        return _document(
            {"file": str(upkeep.backup(self.settings.db, Path(target) if target else None))}
        )

    @_command
    def prune(self, *, older_than: int = 90, thin: bool = False, dry_run: bool = False) -> Document:
        """Delete logs older than so many days, and shrink the database."""
        from regtrack.store import upkeep

        logs, trials = upkeep.prune(self.settings.db, older_than, thin=thin, dry_run=dry_run)
        return _document({"logs": logs, "trials": trials, "bytes": self.settings.db.stat().st_size})

    @_command
    def doctor(self, *, gpu: bool = False, torch: Place | None = None) -> Document:
        """Check the machine. With `gpu`, prove the GPU path by real trials."""
        from regtrack.workflows import doctor, gpu_checks

        if not gpu:
            with ExitStack() as stack:
                cached = self._cache.builds()[-1:]
                wanted = [self._finder().one(os.fspath(torch))] if torch else cached
                builds = [stack.enter_context(self._provider.use(each)) for each in wanted]
                checks = doctor.examine(self.settings, builds)
            return _document({"checks": [check._asdict() for check in checks]})
        build = gpu_checks.gpu_build(self._executor.site, self._finder(), word(torch))
        with self._provider.use(build) as ready:
            checks = gpu_checks.examine(self._trials, self._progress, ready, Catalog(()))
        return _document({"checks": [check._asdict() for check in checks]})
