"""The bench: the parts that commands share, made from the settings.

A part is imported and made when it is first asked for, so that light commands stay quick.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from regtrack.support.budget import Budget
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.tracker.bench.repros import Repros
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.model.posting import Posting
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.signatures import Signature

if TYPE_CHECKING:
    from regtrack.tracker.bench.finder import Finder
    from regtrack.tracker.bench.known_builds import KnownBuilds
    from regtrack.tracker.bench.patches import Patches
    from regtrack.tracker.bench.requests import Requests
    from regtrack.tracker.builds.cache import Cache
    from regtrack.tracker.builds.layers import Layers
    from regtrack.tracker.builds.provider import Provider
    from regtrack.tracker.builds.resolver import Resolver
    from regtrack.tracker.evidence.learning import Learner
    from regtrack.tracker.evidence.prober import Prober
    from regtrack.tracker.evidence.trials import Trials
    from regtrack.tracker.execution.protocol import Executor
    from regtrack.tracker.store.store import Store
    from regtrack.tracker.upstream.checkout import Checkout


@dataclass
class Bench:
    """The parts of one command. Those that hold a process or a lock are closed with `resources`."""

    settings: Settings
    flags: Mapping[str, object]  # the settings that were given by name
    progress: Progress
    posting: Posting
    sandbox: bool | None
    trust: bool
    repo: str | None  # a checkout of PyTorch
    resources: ExitStack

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
        from regtrack.tracker.store.store import Store

        return self.resources.enter_context(closing(Store(self.settings.db, self.settings.repros)))

    @property
    def existing_store(self) -> Store | None:
        """None where asking would only create an empty database."""
        return self.store if self.settings.db.exists() else None

    @cached_property
    def checkout(self) -> Checkout | None:
        if self.repo is None:
            return None
        from regtrack.tracker.upstream.checkout import Checkout

        return Checkout(Path(self.repo))

    @cached_property
    def cache(self) -> Cache:
        from regtrack.tracker.builds.cache import Cache

        return Cache(self.settings.home)

    @cached_property
    def finder(self) -> Finder:
        from regtrack.tracker.bench.finder import Finder

        return Finder(self.resolver, self.provider, self.progress, self.checkout)

    @cached_property
    def patches(self) -> Patches:
        from regtrack.tracker.bench.patches import Patches

        return Patches(self.settings, self.checkout)

    @cached_property
    def provider(self) -> Provider:
        from regtrack.tracker.builds.provider import Provider

        return self.resources.enter_context(closing(Provider(self.settings, self.progress)))

    @cached_property
    def resolver(self) -> Resolver:
        from regtrack.tracker.builds.resolver import Resolver

        return Resolver(self.settings, self.progress, lambda: self.executor.site.hardware)

    @cached_property
    def layers(self) -> Layers:
        from regtrack.tracker.builds.layers import Layers

        return Layers(self.settings.home, lambda torch: self.resolver.sources().indexes_of(torch))

    @cached_property
    def executor(self) -> Executor:
        if self.settings.executor == "slurm":
            from regtrack.tracker.execution.slurm.executor import SlurmExecutor

            return self.resources.enter_context(
                closing(SlurmExecutor(self.settings, self.progress))
            )
        from regtrack.tracker.execution.local.executor import LocalExecutor

        return self.resources.enter_context(closing(LocalExecutor(self.settings, self.progress)))

    @cached_property
    def trials(self) -> Trials:
        from regtrack.tracker.evidence.trials import Trials
        from regtrack.tracker.evidence.trust import Trust
        from regtrack.tracker.execution.local.sandbox import unavailable

        trust = Trust(self.settings, self.progress, unavailable, self.sandbox, self.trust)
        return Trials(self.executor, self.store, self.layers, trust, self.settings, self.progress)

    @cached_property
    def requests(self) -> Requests:
        from regtrack.tracker.bench.requests import Requests

        return Requests(self.settings, self.progress, self.trials, self.resolver, self.posting)

    @cached_property
    def learner(self) -> Learner:
        from regtrack.tracker.evidence.learning import Learner

        return Learner(self.trials, self.resolver, self.provider, self.outputs, self.progress)

    def prober(
        self, request: Request, signature: Signature | None, budget: Budget, *, shared: bool = False
    ) -> Prober:
        from regtrack.tracker.evidence.prober import Prober

        parts = self.trials, self.provider, self.progress, budget
        return Prober(*parts, request, signature, shared=shared)

    @cached_property
    def known_builds(self) -> KnownBuilds:
        from regtrack.tracker.bench.known_builds import KnownBuilds

        return KnownBuilds(self.trials, self.finder, self.cache, self.progress)
