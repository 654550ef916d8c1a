"""The main step of a reduction: run the engine on several threads, and say how far it is."""

import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from regtrack.tools.reduce.draft import Draft
from regtrack.tools.reduce.passes.engine import Engine, Judge
from regtrack.tools.scripts.script import Script
from regtrack.tools.scripts.syntax import code_lines

_PROGRESS_SECONDS = 10


def _tell(draft: Draft) -> None:
    """Of the version that is saved, which is what Ctrl-C would leave."""
    lines = code_lines(draft.text(draft.best))
    trials = sum(draft.criteria.ran)
    draft.progress.say(
        f"  {lines} lines saved after {trials} trials, {draft.budget.left:.0f} s left"
    )


def shrink(draft: Draft, share: float) -> None:
    """Until no edit is left, or this share of the budget is spent."""
    criteria = draft.criteria
    failed = threading.Event()

    def stopped() -> bool:
        return failed.is_set() or not draft.has_time(share)

    def keep(script: Script) -> None:
        if not failed.is_set():
            draft.keep(script)

    judge = Judge(criteria.shows_bug, criteria.passes_on_good, keep, stopped)
    engine = Engine(draft.best, judge, min(criteria.good_seconds, draft.budget.seconds / 8))
    count = criteria.trials.width(criteria.request) + 1  # one more, since edits take time to make
    threads = ThreadPoolExecutor(count)
    try:
        pending = {threads.submit(engine.work) for _ in range(count)}
        while pending:
            done, pending = wait(pending, _PROGRESS_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            _tell(draft)
    except BaseException:
        failed.set()
        raise
    finally:
        threads.shutdown(wait=False)
    engine.check()
    draft.versions = engine.versions
    draft.is_minimal = engine.finished
