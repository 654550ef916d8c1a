"""From what a user named to repros and variants."""

import functools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

import msgspec

from regtrack.catalog.fixset import select_fixes
from regtrack.catalog.folders import Catalog, with_tags
from regtrack.catalog.repro import repro_from
from regtrack.model import simulation
from regtrack.model.devices import DEVICES
from regtrack.model.header import ENV_NAME, ORACLES
from regtrack.model.repro import Repro
from regtrack.model.request import Request, Variant
from regtrack.support import resources
from regtrack.support.errors import InputError, did_you_mean
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.support.text import require_utf8
from regtrack.worker.simulation import card

if TYPE_CHECKING:
    from regtrack.store.store import Store

Names = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class TrialOptions(TypedDict, total=False):
    """How trials are run. Every method that runs them takes these."""

    device: str  # auto, cpu, cuda or cuda-sim
    gpu_arch: str | None  # of cuda-sim
    fixes: bool | Sequence[str]  # True is every fix that the build needs
    env: Mapping[str, str]
    oracles: Sequence[str]
    packages: Sequence[str]  # as --with
    args: Sequence[str]  # in place of the header's
    cold: bool
    signature: str | None  # any, TYPE or TYPE:REGEX


def words(given: Names | None) -> list[str]:
    items = [given] if isinstance(given, str | os.PathLike) else given or ()
    return [os.fspath(item) for item in items]


def word(given: str | os.PathLike[str] | None) -> str | None:
    return os.fspath(given) if given else None


def about(repro: Repro) -> dict[str, Any]:
    basics = {"name": repro.name, "title": repro.header.title, "path": str(repro.path)}
    always = {"version": repro.header.version, "tags": repro.header.tags}
    return {**basics, **always, **msgspec.to_builtins(repro.header)}


def _recall(store: "Store", repro: Repro, prefix: str) -> Repro:
    from regtrack.store.identities import revisions

    found = [row for row in revisions(store, repro) if row[0].startswith(prefix.lower())]
    if len(found) != 1:
        cause = f"{repro.name} has {'more than one' if found else 'no'} stored revision {prefix}."
        raise InputError(cause, f"`regtrack show {repro.argument}` lists them.")
    old = repro_from(found[0][3], repro.path, repro.test, listed=repro.listed)
    # A signature is no part of a revision, and a revision is trusted no more than its file is.
    kept = {
        "signature": repro.header.signature,
        "reviewed": old.header.reviewed and repro.header.reviewed,
    }
    return replace(old, header=msgspec.structs.replace(old.header, **kept), recalled=True)


def find_repro(catalog: Catalog, store: Callable[[], "Store"], text: str) -> Repro:
    """A name, a path, FILE.py::Class::test, or any of them with @REVISION."""
    name, _, revision = text.rpartition("@")
    if name and re.fullmatch(r"[0-9a-fA-F]{4,16}", revision) and not os.path.exists(text):
        return _recall(store(), catalog.find(name), revision)
    return catalog.find(text)


def choose_repros(
    catalog: Catalog,
    names: Sequence[str],
    tags: Sequence[str],
    everything: bool,
    on_problem: Callable[[InputError], None],
    store: Callable[[], "Store"],
) -> list[Repro]:
    find = functools.partial(find_repro, catalog, store)
    if not (names or tags or everything):
        raise InputError("No repro was named.", "Name some, or use --all or --tag.")
    if names and not everything:
        return with_tags([*map(find, names)], tags, named=True)
    repros = with_tags(catalog.all(on_problem), tags, named=False)
    return with_tags([*repros, *map(find, names)], (), named=True)


def variant_of(settings: Settings, options: TrialOptions) -> Variant:
    from packaging.requirements import InvalidRequirement, Requirement

    for key in options.keys() - TrialOptions.__annotations__.keys():
        raise InputError(
            f"There is no option called {key!r}.", did_you_mean(key, TrialOptions.__annotations__)
        )
    env, args = dict(options.get("env") or {}), tuple(words(options.get("args")))
    for name, value in env.items():
        if not ENV_NAME.fullmatch(name) or "\0" in value:
            raise InputError(f"--env cannot set {name!r}.", "Write NAME=VALUE.")
    require_utf8(" ".join([*env.values(), *args]), "The argument")
    oracles = {
        name.strip().lower() for text in words(options.get("oracles")) for name in text.split(",")
    }
    for name in oracles - set(ORACLES):
        raise InputError(f"There is no oracle called {name!r}.", f"They are {', '.join(ORACLES)}.")
    for package in (packages := tuple(words(options.get("packages")))):
        try:
            if Requirement(package).name.lower() == "torch":
                raise InputError("--with cannot choose torch.", "Use --torch.")
        except InvalidRequirement as error:
            raise InputError(
                f"{package!r} is not a requirement.", "Write NAME or NAME==VERSION."
            ) from error
    asked = options.get("fixes") or ()
    names = [] if isinstance(asked, bool) else words(asked)
    fixes = select_fixes(settings.fixes, names) if asked else ()
    return Variant(
        fixes, env, bool(names), tuple(o for o in ORACLES if o in oracles), args, packages
    )


def request_of(repro: Repro, variant: Variant, options: TrialOptions) -> Request:
    """What the header says already is no departure from stock."""
    if (device := options.get("device", "auto").lower()) not in ("auto", *DEVICES):
        tip = "Give auto, cpu, cuda or cuda-sim."
        raise InputError(f"There is no device called {device!r}.", tip)
    if (arch := (options.get("gpu_arch") or card.DEFAULT).lower()) not in card.CARDS:
        raise InputError(f"{arch} is not simulated.", f"Give {', '.join(card.CARDS)}.")
    if arch != card.DEFAULT:
        if device != simulation.DEVICE:
            raise InputError("--gpu-arch is for a simulated GPU.", "Add --device cuda-sim.")
        variant = replace(variant, gpu_arch=arch)
    oracles = tuple(name for name in variant.oracles if name not in repro.header.oracle)
    args = () if variant.args == repro.header.args else variant.args
    return Request(
        repro, device, replace(variant, oracles=oracles, args=args), options.get("cold", False)
    )


def with_exported(
    requests: Sequence[Request], exported: Mapping[str, str], progress: Progress
) -> list[Request]:
    """A user's own script gets the shell's settings, as it would under plain Python.

    A stranger's gets nothing of the user's, and the bundled repros are about stock torch.
    """
    given, withheld = [], False
    for request in requests:
        header, variant = request.repro.header, request.variant
        inherited = {name: value for name, value in exported.items() if name not in header.env}
        if header.reviewed and not request.repro.path.is_relative_to(resources.REPROS):
            variant = replace(variant, env=inherited | variant.env)
        elif inherited.keys() - variant.env.keys():
            withheld = True
        given.append(replace(request, variant=variant))
    names = ", ".join(exported)
    if withheld:
        progress.say(f"Bundled and unreviewed repros run without your {names}. --env passes one.")
    elif exported:
        progress.say(f"Running with your {names}.")
    return given


def flags_of(request: Request) -> list[str]:
    """The flags that ask for this again. The script's arguments are the last."""
    variant = request.variant
    pairs = [
        *(("--fix", fix.name) for fix in variant.fixes if variant.named),
        *(("--env", f"{name}={value}") for name, value in variant.env.items()),
        *(("--oracle", name) for name in variant.oracles),
        *(("--with", package) for package in variant.packages),
        *[("--gpu-arch", variant.gpu_arch)] * bool(variant.gpu_arch),
    ]
    switches = ["--fixes"] * bool(variant.fixes and not variant.named) + ["--cold"] * request.cold
    return [
        *switches,
        *(word for pair in pairs for word in pair),
        *["--", *variant.args] * bool(variant.args),
    ]
