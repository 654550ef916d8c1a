"""Whether this machine can do regtrack's work."""

import functools
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from regtrack.support.errors import RegtrackError, ToolError
from regtrack.support.progress import Progress
from regtrack.support.settings import OFF, Settings
from regtrack.support.text import counted, one_line, size
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.builds import machine
from regtrack.tracker.builds.probe import probe
from regtrack.tracker.builds.runtime import build_environment
from regtrack.tracker.builds.sources import Sources
from regtrack.tracker.builds.uv import run_uv
from regtrack.tracker.doctor.result import Check, Checks, Health
from regtrack.tracker.execution.local import sandbox
from regtrack.tracker.model.build import Build
from regtrack.tracker.store.store import Store
from regtrack.worker.torch_hooks import TABLE

_ONE_BUILD = 6 * 2**30

Finding = tuple[Health, str]  # with a sentence on it


def _compiler() -> Finding:
    name = machine.cxx()
    try:
        command = [name, "-x", "c++", "-std=c++17", "-fsyntax-only", "-"]
        done = subprocess.run(command, input="#include <vector>\n", capture_output=True, text=True)
    except OSError as error:
        raise ToolError(
            f"{name}: {error.strerror}.", "Inductor needs it: install g++, or set CXX."
        ) from error
    if done.returncode:
        return "problem", f"{name} cannot compile: {one_line(done.stderr)} Install g++, or set CXX."
    version = subprocess.run([name, "--version"], capture_output=True, text=True)
    return "ok", version.stdout.partition("\n")[0]


def _gpu(sources: Sources) -> Finding:
    found = machine.hardware()
    if not found.gpus:
        why = "no NVIDIA driver answers" if found.may_have_gpu else "none, so trials run on the CPU"
        return "note", f"{why}; channel {sources.channels[0]}"
    names = ", ".join(
        f"{gpu.index}: {gpu.name} sm_{gpu.capability}{' (busy)' if gpu.busy else ''}"
        for gpu in found.gpus
    )
    return "ok", f"{names}; driver {found.driver}; channels {', '.join(sources.channels)}"


def _disk(settings: Settings) -> Finding:
    settings.home.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(settings.home).free
    detail = f"{size(free)} free in {settings.home}"
    if free <= _ONE_BUILD:
        return "problem", f"{detail}; a CUDA build takes 5 GB"
    return "ok", detail


def _sandbox() -> Finding:
    if why := sandbox.unavailable():
        return "note", f"{why}. {sandbox.remedy()}"
    return "ok", "bubblewrap works"


def _git() -> Finding:
    if git := shutil.which("git"):
        return "ok", git
    return "note", "--patch and --repo need it"


def _index(sources: Sources, *, nightly: bool) -> Finding:
    if (sources.nightly_index if nightly else sources.release_index) == OFF:
        return "note", "off"
    listings = [sources.nightly_listing] if nightly else sources.release_listings
    for listing in listings:
        if listing and listing.outage:
            raise listing.outage
    if not (offers := sources.nightlies() if nightly else sources.releases()):
        return "problem", "it lists no torch for this machine; check the address and the channel"
    return "ok", f"{counted(len(offers), 'version')}, the newest {offers[max(offers)][0].version}"


def _database(settings: Settings) -> Finding:
    if settings.db.exists():
        Store(settings.db, settings.repros).close()
    return "ok", str(settings.db)


def _hooks(settings: Settings, build: Build) -> Finding:
    """Which of the places where the worker touches torch this build lacks."""
    env = build_environment(settings.home, build)
    states = probe(build.interpreter, env, settings.home, f"torch {build.version}", "--hooks").hooks
    lacking = {name: state for name, state in states.items() if state != "installed"}
    if not lacking:
        return "ok", f"all {len(states)} fit"
    # A torch with no compiler at all has nothing to watch.
    grave = states["compile"] == "installed" and any(
        TABLE[name].role == "needed" for name in lacking
    )
    words = ", ".join(f"{name} ({TABLE[name].role}, {state})" for name, state in lacking.items())
    return "problem" if grave else "note", words


def _examine(settings: Settings, builds: Sequence[Build]) -> list[Check]:
    sources = Sources(settings, Progress(), machine.hardware)
    checks: dict[str, Callable[[], Finding]] = {
        "uv": lambda: ("ok", run_uv(settings.home, "--version").strip()),
        "C++ compiler": _compiler,
        "GPU": lambda: _gpu(sources),
        "disk": lambda: _disk(settings),
        "release index": lambda: _index(sources, nightly=False),
        "nightly index": lambda: _index(sources, nightly=True),
        "database": lambda: _database(settings),
        "sandbox": _sandbox,
        "git": _git,
    }
    for build in builds:
        checks[f"hooks in {build.version}"] = functools.partial(_hooks, settings, build)
    results = []
    for name, check in checks.items():
        try:
            results.append(Check(name, *check()))
        except (RegtrackError, OSError) as error:
            results.append(Check(name, "problem", f"{error} {getattr(error, 'tip', '')}".strip()))
    return results


def examine(bench: Bench, torch: str | None) -> Checks:
    """Without `torch` the build is the newest in the cache, if there is one."""
    wanted = [bench.finder.one(torch)] if torch else bench.provider.cache.builds()[-1:]
    with ExitStack() as stack:
        builds = [stack.enter_context(bench.provider.use(each)) for each in wanted]
        return Checks(_examine(bench.settings, builds))
