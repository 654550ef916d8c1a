"""Keep a script that chooses its own GPUs within those that were leased to its trial."""

from __future__ import annotations

import os
from typing import Any

_VARIABLE = "CUDA_VISIBLE_DEVICES"


def within(leased: list[str], chosen: str) -> str:
    """The script's choice, with its numbers taken as places among the leased GPUs.

    A script that names only GPUs of some other machine, as in "3", gets as many of the lease.
    """
    names = [name.strip() for name in chosen.split(",") if name.strip()]
    if not names or names[0].startswith("-") or set(names) <= set(leased):
        return chosen
    if all(name.isdigit() and int(name) < len(leased) for name in names):
        return ",".join(leased[int(name)] for name in names)
    return ",".join(leased[: len(names)])


def hold(leased: list[str]) -> None:
    """`os.environ` keeps what the script wrote. The driver and child processes see the lease."""
    putenv = os.putenv
    unsetenv = os.unsetenv

    def put(name: Any, value: Any) -> None:
        if os.fsdecode(name) == _VARIABLE:
            value = within(leased, os.fsdecode(value))
        putenv(name, value)

    def unset(name: Any) -> None:
        if os.fsdecode(name) == _VARIABLE:
            putenv(name, ",".join(leased))
        else:
            unsetenv(name)

    os.putenv = put
    os.unsetenv = unset
    os.environ[_VARIABLE] = within(leased, os.environ.get(_VARIABLE, ",".join(leased)))
