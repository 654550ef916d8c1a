"""Further packages, installed beside a build and never into it."""

import json
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from regtrack.support.files import digest, locked
from regtrack.support.text import one_line
from regtrack.tracker.builds.companions import COMPANIONS, companion
from regtrack.tracker.builds.dependencies import index_options
from regtrack.tracker.builds.runtime import build_environment
from regtrack.tracker.builds.uv import UvRefusal, run_uv
from regtrack.tracker.model.build import Build


def versions_in(folders: Iterable[str | Path]) -> dict[str, str]:
    """Of every package but torch. An earlier folder hides a later one."""
    names = (p.stem.partition("-") for f in folders for p in sorted(Path(f).glob("*.dist-info")))
    found: dict[str, str] = {canonicalize_name(n): v for n, _, v in reversed([*names])}
    return {name: found[name] for name in sorted(found) if name != "torch"}


def _sites(build: Build) -> list[str]:
    return [*build.facts.sites] or [str(Path(build.facts.file).parents[1])]


def packages_of(build: Build) -> dict[str, str]:
    return versions_in(_sites(build))


def allows(build: Build, name: str, version: str) -> bool:
    """Whether torch's own requirements admit this version of a package."""
    for torch in metadata.distributions(name="torch", path=_sites(build)):
        for line in torch.requires or ():
            try:
                need = Requirement(line)
            except InvalidRequirement:
                continue
            applies = not need.marker or need.marker.evaluate({"extra": ""})
            if applies and canonicalize_name(need.name) == name:
                return need.specifier.contains(version, prereleases=True)
    return True


class Layers:
    """The folders of further packages of each build, one for each set of requirements."""

    def __init__(self, home: Path, indexes_of: Callable[[str], list[str]]) -> None:
        self._home = home
        self._indexes_of = indexes_of
        self._refused: dict[Path, UvRefusal] = {}

    def _plan(self, build: Build, packages: Sequence[str], *options: str | Path) -> dict[str, str]:
        """What uv would add to the build, as exact requirements."""
        command = ("pip", "install", "--dry-run", "--output-format", "json", *options)
        torch = f"torch=={build.version.partition('+')[0].removesuffix('rc0')}"
        said = run_uv(self._home, *command, "--python", build.interpreter, "--", *packages, torch)
        changes = [c for c in json.loads(said)["changes"] if c["action"] != "uninstalled"]
        urls = {canonicalize_name(r.name): str(r) for r in map(Requirement, packages) if r.url}
        pins = {c["name"]: urls.get(c["name"]) or f"{c['name']}=={c['version']}" for c in changes}
        if "torch" in pins:
            raise UvRefusal("they need another torch")
        return pins

    def _resolve(
        self, build: Build, packages: Sequence[str], *options: str | Path
    ) -> dict[str, str]:
        own = build.wheel and build.wheel.index
        indexes = [own] if own else self._indexes_of(build.version)
        have = packages_of(build)

        def matched(text: str) -> str:
            wanted = Requirement(text)
            name = canonicalize_name(wanted.name)
            wanted.name = name
            stock = name not in COMPANIONS or wanted.url or name in have
            return text if stock else companion(wanted, build, indexes)

        chosen = [*map(matched, packages)]
        pins = self._plan(build, chosen, *options)
        named = {Requirement(text).name for text in chosen}
        if implied := [name for name in COMPANIONS if name in pins and name not in named]:
            return self._plan(build, [*chosen, *map(matched, implied)], *options)
        return pins

    def _check(self, build: Build, folder: Path, names: Iterable[str]) -> None:
        env = build_environment(self._home, build, [folder])
        for name in names:
            command = [build.interpreter, "-c", f"import {name}"]
            done = subprocess.run(
                command, env=env, cwd=folder, capture_output=True, errors="replace"
            )
            if done.returncode:
                last = one_line(done.stderr.strip().rpartition("\n")[2], 200)
                raise UvRefusal(f"{name} does not import beside this torch: {last}")

    def _install(
        self,
        build: Build,
        folder: Path,
        packages: Sequence[str],
        forced: Sequence[str],
        *options: str | Path,
    ) -> None:
        pins = self._resolve(build, packages, *options) if packages else {}
        pins |= {canonicalize_name(Requirement(text).name): text for text in forced}
        if pins:
            target = ("--python", build.interpreter, "--target", folder)
            run_uv(
                self._home, "pip", "install", "--no-deps", *target, *options, "--", *pins.values()
            )
        self._check(build, folder, [name for name in COMPANIONS if name in pins])

    def folder(
        self,
        build: Build,
        packages: Sequence[str],
        forced: Sequence[str] = (),
        *,
        wheels_only: bool = False,
    ) -> Path:
        """For PYTHONPATH. Raises UvRefusal when the packages do not suit this build.

        Installing happens outside the sandbox, so for a stranger nothing is built from source.
        """
        folder = Path(build.folder) / "layers" / digest(sorted(packages), sorted(forced))
        with locked(folder.parent / "lock"):
            if folder.is_dir():
                return folder
            partial = folder.with_suffix(".partial")
            ways = [] if folder in self._refused else index_options(build.wheel, folder.parent)
            for options in ways:
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                try:
                    no_build = ["--no-build"] if wheels_only else []
                    self._install(build, partial, packages, forced, *options, *no_build)
                except UvRefusal as error:
                    self._refused[folder] = error
                else:
                    return partial.rename(folder)
            raise self._refused[folder]
