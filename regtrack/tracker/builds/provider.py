"""Turn a candidate into a build that is ready to run, and keep it from eviction meanwhile."""

import shutil
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from regtrack.support.errors import RegtrackError
from regtrack.support.files import write_whole
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.tracker.builds.cache import Cache
from regtrack.tracker.builds.overlay import release_all
from regtrack.tracker.builds.prefetch import Downloads
from regtrack.tracker.builds.probe import UnimportableError
from regtrack.tracker.model.build import Build, Candidate, Wheel, public

_DONORS = 2
_GRUDGE = 86400  # seconds for which a search trusts that an unchanged wheel will not import


class Provider:
    """Installs wheels into the cache, and lends out builds that are ready to run."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress
        self.cache = Cache(settings.home)
        self._downloads = Downloads(settings.home, progress)

    def installed(self, candidate: Candidate) -> Build | None:
        if isinstance(candidate, Build):
            return candidate
        return self.cache.get(candidate.slot)

    def is_ready(self, candidate: Candidate) -> bool:
        return self.installed(candidate) is not None

    def expect(self, candidates: Sequence[Candidate]) -> None:
        """Download these in the background, in place of any that were expected before."""
        wheels = [c for c in candidates if isinstance(c, Wheel) and not self.is_ready(c)]
        self._downloads.expect([wheel for wheel in wheels if not self._mark(wheel).exists()])

    def prepared(self, candidates: Sequence[Candidate]) -> Generator[Candidate, None, None]:
        """Each as soon as it is installed. What fails here fails again in `use`."""

        def install(candidate: Candidate) -> Candidate:
            if isinstance(candidate, Wheel) and candidate.remote:
                with suppress(RegtrackError, CancelledError), self._downloads.in_line(candidate):
                    self._obtain(candidate, retry=False)
            return candidate

        with ExitStack() as stack:
            for candidate in candidates:
                stack.enter_context(self.cache.hold(self.cache.root / candidate.slot))
            threads = stack.enter_context(ThreadPoolExecutor(2))
            self.expect(candidates)
            stack.callback(self.expect, [])
            for done in as_completed([threads.submit(install, each) for each in candidates]):
                yield done.result()

    @contextmanager
    def use(self, candidate: Candidate, *, retry: bool = True) -> Iterator[Build]:
        """Raises UnusableBuildError. Without `retry`, a recent failure to import stands."""
        if isinstance(candidate, Build):
            with self.cache.hold(Path(candidate.folder)):
                yield candidate
        else:
            with self.cache.hold(self.cache.root / candidate.slot):
                yield self._obtain(candidate, retry=retry)

    def _obtain(self, wheel: Wheel, *, retry: bool) -> Build:
        with self.cache.installing(folder := self.cache.root / wheel.slot):
            build = self.installed(wheel) or self._install(wheel, folder, retry)
        self.cache.touch(build)
        return build

    def _mark(self, wheel: Wheel) -> Path:
        return self._settings.home / "unusable" / wheel.slot

    def _state(self, wheel: Wheel) -> str:
        from regtrack.support import web

        with web.new_session() as session:
            return str(web.peek(session, wheel.url)) if wheel.remote else wheel.stamp

    def _install(self, wheel: Wheel, folder: Path, retry: bool) -> Build:
        from regtrack.tracker.builds.install import install

        mark = self._mark(wheel)
        if not retry and mark.exists() and time.time() - mark.stat().st_mtime < _GRUDGE:
            state, _, reason = mark.read_text().partition("\n")
            if state == self._state(wheel):
                raise UnimportableError(
                    reason, f"`regtrack builds add {wheel.version}` tries again."
                )
        self._progress.say(f"Installing torch {wheel.version} for Python {wheel.python}")
        self.cache.sweep()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            build = install(
                self._settings.home, wheel, folder, self._downloads, self._donors(wheel)
            )
        except BaseException as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, UnimportableError):
                write_whole(mark, f"{self._state(wheel)}\n{error}".encode())
            raise
        self.cache.commit(build)
        mark.unlink(missing_ok=True)
        self._make_room()
        return build

    def _donors(self, wheel: Wheel) -> list[Build]:
        """The cached builds most likely to have the same files."""
        peers = [b for b in self.cache.builds() if b.wheel and b.wheel.python == wheel.python]
        ours = public(wheel)
        return sorted(
            peers,
            key=lambda b: (
                abs(public(b).minor - ours.minor),
                abs((public(b).dev or 0) - (ours.dev or 0)),
            ),
        )[:_DONORS]

    def _make_room(self) -> None:
        cap = self._settings.cache_size
        # Measuring takes a while, so skip it when even a generous estimate fits.
        if sum(build.bytes + 2**30 for build in self.cache.builds()) > cap:
            for build in self.cache.shrink(cap):
                self._progress.say(f"Evicted torch {build.version}, the least recently used build")

    def close(self) -> None:
        self._downloads.close()
        release_all()
