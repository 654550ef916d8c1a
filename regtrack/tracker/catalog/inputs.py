"""Whether the files that a trial imported or opened are still what they were."""

import os
from collections.abc import Callable, Mapping
from functools import cache

from regtrack.tracker.model.repro import Repro
from regtrack.worker.observe.reads import TOO_MANY, stamp

Check = Callable[[Mapping[str, str]], bool]


def unchanged(repro: Repro, *, to_show: bool = False) -> Check:
    """`to_show` gives the benefit of the doubt where it cannot tell, as for a merged trial."""

    @cache
    def holds(name: str, was: str) -> bool:
        if was == TOO_MANY:
            return to_show
        now = stamp(os.path.join(repro.path.parent, name))
        return now == was or (to_show and not now and os.path.isabs(name))

    return lambda inputs: all(holds(name, was) for name, was in inputs.items())
