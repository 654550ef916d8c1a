"""Whether the files that a trial imported or opened are still what they were."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from regtrack.catalog import first_format
from regtrack.catalog.header import read_header
from regtrack.model.repro import Repro
from regtrack.support.errors import InputError
from regtrack.worker.observe.reads import TOO_MANY, stamp

# A trial of format 0001 that had neighbours has this key, with the revision that it had then.
FIRST_FORMAT = ""

Check = Callable[[Mapping[str, str]], bool]


def unchanged(repro: Repro, source_of: Callable[[str], str], *, to_show: bool = False) -> Check:
    """`to_show` gives the benefit of the doubt where it cannot tell, as for a merged trial."""

    @cache
    def holds(name: str, was: str) -> bool:
        if name == FIRST_FORMAT:
            with suppress(InputError, OSError):
                source = source_of(was)
                header, dependencies = read_header(source, repro.name)
                old = replace(repro, source=source, header=header, dependencies=dependencies)
                beside = first_format.old_neighbours(source, repro.path, repro.test)
                return first_format.old_revision(old, beside) == was
            return False
        if was == TOO_MANY:
            return to_show
        now = stamp(os.path.join(repro.path.parent, name))
        return now == was or (to_show and not now and os.path.isabs(name))

    return lambda inputs: all(holds(name, was) for name, was in inputs.items())
