"""Options that are declared once, for `Session` and the command line alike.

A command's options are a TypedDict. Each key that is annotated with a Flag is a keyword of its
method, and a flag of its command.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_type_hints

from regtrack.support.errors import InputError, did_you_mean

Options = TypeVar("Options", bound=Mapping[str, object])


@dataclass(frozen=True)
class Flag:
    """An option's default, and how it appears on the command line."""

    help: str
    metavar: str | None = None
    default: object = None  # a switch's is False
    names: tuple[str, ...] = ()  # unless it is the key, with hyphens
    least: int | None = None  # with this, the command line takes a whole number
    most: int | None = None


class Declared(NamedTuple):
    """One option, with its type in Python."""

    kind: Any
    flag: Flag

    @property
    def default(self) -> object:
        return False if self.kind is bool else self.flag.default


@cache
def declared(options: type) -> dict[str, Declared]:
    """By key, the options that have a Flag."""
    found = {}
    for key, hint in get_type_hints(options, include_extras=True).items():
        if hasattr(hint, "__metadata__"):
            found[key] = Declared(*get_args(hint))
    return found


def filled(options: type[Options], given: Mapping[str, object]) -> Options:
    """The given options with the defaults of the rest. A mistyped keyword is refused."""
    known = options.__annotations__
    for key in sorted(given.keys() - known.keys()):
        tip = did_you_mean(key, known) or f"The options are {', '.join(known)}."
        raise InputError(f"There is no option called {key!r}.", tip)
    defaults = {key: each.default for key, each in declared(options).items()}
    return cast(Options, {**defaults, **given})
