"""A trial of a file of tests, taken apart into what each test would say by itself."""

from msgspec.structs import replace

from regtrack.tracker.model.conduct import Conduct, TestRun, Tests
from regtrack.tracker.model.failures import Failure


def _of_one(failure: Failure, conduct: Conduct, run: TestRun) -> Failure:
    asides = tuple(aside for aside in failure.asides if aside.test == run.name)
    skipped = (run.reason,) if run.ended == "skipped" else ()
    own = replace(
        conduct,
        questions=(),
        tests=Tests(int(run.ended == "passed"), skipped, started=True, unprompted=True),
        test_runs=(),
        kernel_not_run=run.kernel_not_run,
        card_may_differ=run.card_may_differ,
        beyond_simulation=run.beyond_simulation,
    )
    if not run.ended:  # whatever ended the process ended this test
        return replace(failure, asides=asides, unjudged=run.unjudged, conduct=own)
    if run.ended == "failed" and not any(aside.source == "test" for aside in asides):
        return Failure("exit", "it failed among too many others to keep its error; run it alone")
    return Failure("aside", asides=asides, unjudged=run.unjudged, conduct=own)


def by_test(failure: Failure | None) -> dict[str, Failure]:
    """For each test that began, by its name. Judge them as any other trial's failure."""
    conduct = failure.conduct if failure else None
    if not (failure and conduct):
        return {}
    return {run.name: _of_one(failure, conduct, run) for run in conduct.test_runs}
