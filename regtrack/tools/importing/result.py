"""What `import` wrote."""

from regtrack.support.outputs import Written
from regtrack.tracker.run.result import Batch


class Imported(Written):
    """A repro that was made from a report."""

    notes: list[str]
    run: Batch | None
