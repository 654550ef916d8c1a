"""A build that a question is about, with any versions of other packages to use on it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.model.bisection import Side
from regtrack.tracker.model.build import Build, Candidate
from regtrack.tracker.model.request import Request


@dataclass(frozen=True)
class Point:
    """One place on an axis: a build, and any versions of other packages to use with it."""

    label: str
    base: Candidate
    pins: tuple[str, ...] = ()  # versions that torch allows
    forced: tuple[str, ...] = ()  # versions that are laid over whatever torch asks for

    @property
    def key(self) -> tuple[str, ...]:
        """What tells it from every other point."""
        return self.base.slot, *self.pins, *self.forced

    @property
    def build(self) -> Candidate:
        return self.base

    @property
    def is_made(self) -> bool:
        """Whether asking for its `build` costs nothing."""
        return True

    def open(self, provider: Provider) -> AbstractContextManager[Build]:
        """Its build, ready to run. Raises UnusableBuildError."""
        return provider.use(self.base, retry=False)

    def applied_to(self, request: Request) -> Request:
        """The request with this point's packages."""
        variant = request.variant
        packages = (*variant.packages, *self.pins)
        return replace(request, variant=replace(variant, packages=packages, forced=self.forced))

    def side(self, git: str | None) -> Side:
        """What a stored result needs in order to find the build again."""
        build = self.build
        if not isinstance(build, Build):
            return Side(wheel=build, git=git)
        return Side(build.wheel, "" if build.wheel else build.interpreter, git, bool(build.overlay))
