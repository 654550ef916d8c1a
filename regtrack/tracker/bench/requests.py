"""From a repro and a command's options to the request for a trial, and back to flags."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from regtrack.support.errors import InputError
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.support.text import require_utf8
from regtrack.tracker.builds.resolver import Resolver
from regtrack.tracker.builds.runtime import exported_settings
from regtrack.tracker.catalog.fixset import select_fixes
from regtrack.tracker.catalog.repro import neighbours
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.header import ENV_NAME, ORACLES, Oracle
from regtrack.tracker.model.options import TrialOptions, words
from regtrack.tracker.model.posting import Posting
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request, Variant
from regtrack.tracker.model.signatures import Signature, parse_signature
from regtrack.worker.simulation import card


class Subject(NamedTuple):
    """What a command works on: a request, and the signature that counts as its bug."""

    request: Request
    signature: Signature | None


def _oracles(texts: Sequence[str]) -> tuple[Oracle, ...]:
    asked = {name.strip().lower() for text in texts for name in text.split(",")}
    for name in asked.difference(ORACLES):
        raise InputError(f"There is no oracle called {name!r}.", f"They are {', '.join(ORACLES)}.")
    return tuple(name for name in ORACLES if name in asked)


def _check_package(text: str) -> None:
    try:
        name = Requirement(text).name
    except InvalidRequirement as error:
        tip = "Write NAME or NAME==VERSION."
        raise InputError(f"{text!r} is not a requirement.", tip) from error
    if name.lower() == "torch":
        raise InputError("--with cannot choose torch.", "Use --torch.")


def variant_of(settings: Settings, options: TrialOptions) -> Variant:
    env = dict(options.get("env") or {})
    for name, value in env.items():
        if not ENV_NAME.fullmatch(name) or "\0" in value:
            raise InputError(f"--env cannot set {name!r}.", "Write NAME=VALUE.")
    args = words(options.get("args"))
    require_utf8(" ".join([*env.values(), *args]), "The argument")
    packages = words(options.get("packages"))
    for package in packages:
        _check_package(package)
    fixes = options.get("fixes") or ()
    names = [] if isinstance(fixes, bool) else words(fixes)
    return Variant(
        fixes=select_fixes(settings.fixes, names) if fixes else (),
        env=env,
        named=bool(names),
        oracles=_oracles(words(options.get("oracles"))),
        args=tuple(args),
        packages=tuple(packages),
    )


def _device(options: TrialOptions) -> str:
    name = options.get("device", "auto").lower()
    if name not in list(Device):
        raise InputError(f"There is no device called {name!r}.", f"Give {', '.join(Device)}.")
    return name


def _gpu_arch(options: TrialOptions) -> str:
    """Empty for the usual one."""
    arch = (options.get("gpu_arch") or card.DEFAULT).lower()
    if arch not in card.CARDS:
        raise InputError(f"{arch} is not simulated.", f"Give {', '.join(card.CARDS)}.")
    if arch == card.DEFAULT:
        return ""
    if _device(options) != Device.CUDA_SIM:
        raise InputError("--gpu-arch is for a simulated GPU.", "Add --device cuda-sim.")
    return arch


def request_of(repro: Repro, variant: Variant, options: TrialOptions) -> Request:
    """What the header says already is no departure from stock."""
    variant = replace(
        variant,
        oracles=tuple(name for name in variant.oracles if name not in repro.header.oracle),
        args=() if variant.args == repro.header.args else variant.args,
        gpu_arch=_gpu_arch(options),
    )
    return Request(repro, _device(options), variant, options.get("cold", False))


def given_signature(options: TrialOptions) -> Signature | None:
    """The one that --signature puts in place of the header's."""
    text = options.get("signature")
    return parse_signature(text) if text else None


def with_exported(
    requests: Sequence[Request], exported: Mapping[str, str], progress: Progress
) -> list[Request]:
    """A user's own script gets the shell's settings, as it would under plain Python.

    A stranger's gets nothing of the user's, and the bundled repros are about stock torch.
    """
    given = []
    withheld = False
    for request in requests:
        header = request.repro.header
        variant = request.variant
        inherited = {name: value for name, value in exported.items() if name not in header.env}
        if header.reviewed and not request.repro.is_bundled:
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


@dataclass(frozen=True)
class Requests:
    """Makes the requests of a command, and refuses early what could not run."""

    settings: Settings
    progress: Progress
    trials: Trials
    resolver: Resolver
    posting: Posting  # it learns what is private in them

    def admit(
        self, repros: Sequence[Repro], options: TrialOptions, builds: Sequence[str | None]
    ) -> None:
        """`builds` are those that the user named. One of their own may have a GPU of its own."""
        given_signature(options)  # a bad one is refused before any download
        own_build = any(os.path.exists(os.path.expanduser(text)) for text in builds if text)
        self.trials.admit(repros, _device(options), own_build=own_build)

    def of(
        self, repros: Sequence[Repro], options: TrialOptions, builds: Sequence[str | None] = ()
    ) -> list[Request]:
        variant = variant_of(self.settings, options)
        requests = [request_of(repro, variant, options) for repro in repros]
        requests = with_exported(requests, exported_settings(), self.progress)
        for request in requests:
            self.posting.add(request.repro, request.variant.env, request.variant.args)
            if request.repro.is_bundled:
                continue
            for module in neighbours(request.repro):
                if module.suffix == ".py":  # `reduce` and errors may quote it
                    self.posting.add_source(module.read_text(errors="replace"))
        if _device(options) == Device.CUDA_SIM:
            self.resolver.use_cuda_wheels(card.CARDS[_gpu_arch(options) or card.DEFAULT].capability)
        elif _device(options) == Device.CPU:
            self.resolver.use_any_wheels()
        self.admit(repros, options, builds)
        return requests

    def subject(
        self, repro: Repro, options: TrialOptions, builds: Sequence[str | None] = ()
    ) -> Subject:
        (request,) = self.of([repro], options, builds)
        return Subject(request, given_signature(options) or repro.signature)


def flags_of(request: Request) -> list[str]:
    """The flags that ask for this again. The script's arguments are the last."""
    variant = request.variant
    flags = []
    if variant.named:
        for fix in variant.fixes:
            flags += ["--fix", fix.name]
    elif variant.fixes:
        flags.append("--fixes")
    if request.cold:
        flags.append("--cold")
    for name, value in variant.env.items():
        flags += ["--env", f"{name}={value}"]
    for oracle in variant.oracles:
        flags += ["--oracle", oracle]
    for package in variant.packages:
        flags += ["--with", package]
    if variant.gpu_arch:
        flags += ["--gpu-arch", variant.gpu_arch]
    if variant.args:
        flags += ["--", *variant.args]
    return flags
