"""Builds the parts from the settings. This is the only place that knows them all.

A part is imported and made when it is first asked for, so that light commands stay quick.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from regtrack.catalog.folders import Catalog
from regtrack.model.posting import Posting
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.workflows.repros import Repros

if TYPE_CHECKING:
    from regtrack.builds.cache import Cache
    from regtrack.builds.layers import Layers
    from regtrack.builds.provider import Provider
    from regtrack.builds.resolver import Resolver
    from regtrack.execution.protocol import Executor
    from regtrack.store.store import Store
    from regtrack.trials.finder import Finder
    from regtrack.trials.known_builds import KnownBuilds
    from regtrack.trials.learning import Learner
    from regtrack.trials.requests import Requests
    from regtrack.trials.trials import Trials
    from regtrack.upstream.checkout import Checkout
    from regtrack.workflows.ablate import Ablator
    from regtrack.workflows.bisect import Bisector
    from regtrack.workflows.compare import Comparer
    from regtrack.workflows.doctor.doctor import Doctor
    from regtrack.workflows.doctor.gpu import GpuDoctor
    from regtrack.workflows.execute import Shell
    from regtrack.workflows.explain.explain import Explainer
    from regtrack.workflows.fix_files import FixMaker
    from regtrack.workflows.fixes import FixAssessor
    from regtrack.workflows.importing import Importer
    from regtrack.workflows.patches import Patches
    from regtrack.workflows.reduce import Reducer
    from regtrack.workflows.run import Runner
    from regtrack.workflows.status import Statuses
    from regtrack.workflows.sweep.sweep import Sweeper
    from regtrack.workflows.triage.triage import Triager
    from regtrack.workflows.workaround import WorkaroundFinder

_REPEATED_SETTINGS = ("timeout", "memory", "channel", "python")


@dataclass
class Wiring:
    """The parts of one command. Those that hold a process or a lock are closed with `resources`."""

    settings: Settings
    flags: Mapping[str, object]  # the settings that were given by name
    progress: Progress
    posting: Posting
    sandbox: bool | None
    trust: bool
    repo: str | None  # a checkout of PyTorch
    resources: ExitStack

    # Files and the database

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.settings.repros)

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs(self.settings.data / "written")

    @cached_property
    def repros(self) -> Repros:
        return Repros(self.settings, self.catalog, self.progress, lambda: self.store)

    @cached_property
    def store(self) -> Store:
        from regtrack.store.store import Store

        return self.resources.enter_context(closing(Store(self.settings.db, self.settings.repros)))

    @property
    def existing_store(self) -> Store | None:
        """None where asking would only create an empty database."""
        return self.store if self.settings.db.exists() else None

    @cached_property
    def checkout(self) -> Checkout | None:
        if self.repo is None:
            return None
        from regtrack.upstream.checkout import Checkout

        return Checkout(Path(self.repo))

    # Builds

    @cached_property
    def cache(self) -> Cache:
        from regtrack.builds.cache import Cache

        return Cache(self.settings.home)

    @cached_property
    def finder(self) -> Finder:
        from regtrack.trials.finder import Finder

        return Finder(self.resolver, self.provider, self.progress, self.checkout)

    @cached_property
    def patches(self) -> Patches:
        from regtrack.workflows.patches import Patches

        return Patches(self.settings, self.checkout)

    @cached_property
    def provider(self) -> Provider:
        from regtrack.builds.provider import Provider

        return self.resources.enter_context(closing(Provider(self.settings, self.progress)))

    @cached_property
    def resolver(self) -> Resolver:
        from regtrack.builds.resolver import Resolver

        return Resolver(self.settings, self.progress, lambda: self.executor.site.hardware)

    @cached_property
    def layers(self) -> Layers:
        from regtrack.builds.layers import Layers

        return Layers(self.settings.home, lambda torch: self.resolver.sources().indexes_of(torch))

    # Trials

    @cached_property
    def executor(self) -> Executor:
        if self.settings.executor == "slurm":
            from regtrack.execution.slurm.executor import SlurmExecutor

            return self.resources.enter_context(
                closing(SlurmExecutor(self.settings, self.progress))
            )
        from regtrack.execution.local.executor import LocalExecutor

        return self.resources.enter_context(closing(LocalExecutor(self.settings, self.progress)))

    @cached_property
    def trials(self) -> Trials:
        from regtrack.execution.local.sandbox import unavailable
        from regtrack.trials.trials import Trials
        from regtrack.trials.trust import Trust

        trust = Trust(self.settings, self.progress, unavailable, self.sandbox, self.trust)
        return Trials(self.executor, self.store, self.layers, trust, self.settings, self.progress)

    @cached_property
    def requests(self) -> Requests:
        from regtrack.trials.requests import Requests

        return Requests(self.settings, self.progress, self.trials, self.resolver, self.posting)

    @cached_property
    def learner(self) -> Learner:
        from regtrack.trials.learning import Learner

        return Learner(self.trials, self.resolver, self.provider, self.outputs, self.progress)

    @cached_property
    def known_builds(self) -> KnownBuilds:
        from regtrack.trials.known_builds import KnownBuilds

        return KnownBuilds(self.trials, self.finder, self.cache, self.progress)

    # Workflows

    @cached_property
    def bisector(self) -> Bisector:
        from regtrack.bisection.commits import Commits
        from regtrack.workflows.bisect import Bisector

        commits = None
        if self.checkout:
            commits = Commits(self.checkout, self.provider, self.progress, self.settings.home)
        flags = {name: self.flags.get(name) for name in _REPEATED_SETTINGS} | {"repo": self.repo}
        return Bisector(
            self.settings,
            flags,
            self.repros,
            self.requests,
            self.finder,
            self.resolver,
            self.provider,
            self.trials,
            self.learner,
            commits,
            self.store,
            self.progress,
        )

    @cached_property
    def explainer(self) -> Explainer:
        from regtrack.workflows.explain.explain import Explainer
        from regtrack.workflows.explain.transition import Cases

        cases = Cases(self.requests, self.bisector, self.store, self.progress)
        return Explainer(
            cases,
            self.reducer,
            self.ablator,
            self.finder,
            self.checkout,
            self.trials,
            self.store,
            self.outputs,
            self.settings.home,
            self.progress,
        )

    @cached_property
    def triager(self) -> Triager:
        from regtrack.workflows.triage.steps import Commands
        from regtrack.workflows.triage.triage import Triager

        commands = Commands(
            self.runner,
            self.bisector,
            self.reducer,
            self.ablator,
            self.workaround_finder,
            self.explainer,
        )
        return Triager(
            commands,
            self.repros,
            self.importer,
            self.store,
            self.catalog,
            self.outputs,
            self.posting,
            self.progress,
            has_gpu=self.trials.has_gpu,
        )

    @cached_property
    def sweeper(self) -> Sweeper:
        from regtrack.trials.learning import Learner
        from regtrack.workflows.importing import Importer
        from regtrack.workflows.sweep.deeper import Deeper
        from regtrack.workflows.sweep.first_pass import FirstPass
        from regtrack.workflows.sweep.sweep import Sweeper

        silent = Progress()  # their notes on each of a thousand issues would bury the rest
        learner = Learner(self.trials, self.resolver, self.provider, self.outputs, silent)
        return Sweeper(
            self.settings,
            Importer(self.settings, self.catalog, self.outputs, silent),
            FirstPass(
                self.trials, self.finder, self.resolver, self.provider, learner, self.progress
            ),
            Deeper(self.bisector, self.triager),
            self.store,
            self.outputs,
            self.posting,
            self.progress,
        )

    @cached_property
    def runner(self) -> Runner:
        from regtrack.workflows.run import Runner

        return Runner(
            self.repros,
            self.requests,
            self.finder,
            self.resolver,
            self.provider,
            self.patches,
            self.trials,
            self.learner,
            self.store,
            self.progress,
        )

    @cached_property
    def reducer(self) -> Reducer:
        from regtrack.workflows.reduce import Reducer

        return Reducer(
            self.requests,
            self.finder,
            self.known_builds,
            self.provider,
            self.trials,
            self.outputs,
            self.posting,
            self.progress,
        )

    @cached_property
    def ablator(self) -> Ablator:
        from regtrack.workflows.ablate import Ablator

        return Ablator(self.requests, self.known_builds, self.provider, self.trials, self.progress)

    @cached_property
    def workaround_finder(self) -> WorkaroundFinder:
        from regtrack.workflows.workaround import WorkaroundFinder

        return WorkaroundFinder(
            self.settings,
            self.requests,
            self.known_builds,
            self.resolver,
            self.provider,
            self.ablator,
            self.trials,
            self.progress,
        )

    @cached_property
    def comparer(self) -> Comparer:
        from regtrack.workflows.compare import Comparer

        return Comparer(
            self.requests, self.finder, self.provider, self.trials, self.outputs, self.progress
        )

    @cached_property
    def shell(self) -> Shell:
        from regtrack.workflows.execute import Shell

        return Shell(self.settings, self.finder, self.provider, self.layers, self.patches)

    @cached_property
    def importer(self) -> Importer:
        from regtrack.workflows.importing import Importer

        return Importer(self.settings, self.catalog, self.outputs, self.progress)

    @cached_property
    def statuses(self) -> Statuses:
        from regtrack.workflows.status import Statuses

        return Statuses(self.settings, self.store, self.catalog, self.outputs, self.progress)

    @cached_property
    def fix_assessor(self) -> FixAssessor:
        from regtrack.workflows.fixes import FixAssessor

        return FixAssessor(
            self.settings,
            self.repros,
            self.requests,
            self.resolver,
            self.provider,
            self.trials,
            self.store,
            self.progress,
        )

    @cached_property
    def fix_maker(self) -> FixMaker:
        from regtrack.workflows.fix_files import FixMaker

        return FixMaker(self.settings, self.patches, self.finder, self.provider)

    @cached_property
    def doctor(self) -> Doctor:
        from regtrack.workflows.doctor.doctor import Doctor

        return Doctor(self.settings, self.finder, self.provider)

    @cached_property
    def gpu_doctor(self) -> GpuDoctor:
        from regtrack.workflows.doctor.gpu import GpuDoctor

        return GpuDoctor(self.settings, self.resolver, self.provider, self.trials, self.progress)
