"""The last steps of a reduction: make the script fail by itself, tidy it, and confirm it."""

from dataclasses import replace

from regtrack.tools.reduce.criteria import Confirmation
from regtrack.tools.reduce.draft import Draft
from regtrack.tools.reduce.passes import plain
from regtrack.tools.reduce.passes.polishing import polished
from regtrack.tools.scripts.syntax import code_lines
from regtrack.tracker.evidence.plain import why_not_plain
from regtrack.tracker.model.failures import Failure, Link
from regtrack.tracker.model.judging import decide, fails_by_itself
from regtrack.tracker.model.signatures import Signature, learn
from regtrack.tracker.model.variables import settings_in
from regtrack.worker.protocol import GRADIENT, MISMATCH

_STEPS_BACK = (1, 2, 4, 8, 16, 32)


def _compare_with_eager(draft: Draft) -> bool:
    """Write into the script the comparison that the eager oracle made."""
    criteria = draft.criteria
    request = criteria.request
    trial = criteria.run(criteria.failing, draft.best.source)
    failure = decide(trial.failure, criteria.signature)[1]
    seen, *causes = failure.chain if failure and failure.chain else [Link(MISMATCH)]
    raised_in_eager = learn(Failure("exception", chain=tuple(causes)))
    wanted = replace(
        criteria,
        request=replace(request, repro=replace(request.repro, test="")).without_oracles(),
        signature=raised_in_eager or Signature("AssertionError"),
        valid_in_eager=criteria.valid_in_eager and not raised_in_eager,
        pinned=None,
    )
    line = seen.frames[-1][1] if seen.frames else 0
    gradients = seen.message.startswith(GRADIENT)
    return draft.adopt(plain.compared_with_eager(draft.best, line, gradients=gradients), wanted)


def _ends_by_itself(draft: Draft) -> bool:
    criteria = draft.criteria
    trial = criteria.run(criteria.failing, draft.best.source, criteria.request.without_oracles())
    return fails_by_itself(trial.failure, criteria.signature)


def make_plain(draft: Draft) -> None:
    """Rewrite what only regtrack would see. From then on, every candidate must fail by itself."""
    if draft.budget.left and not draft.criteria.by_itself and _rewrite_plainly(draft):
        draft.criteria.by_itself = True


def _rewrite_plainly(draft: Draft) -> bool:
    """Returns whether the script now fails by itself."""
    if draft.criteria.signature == Signature(MISMATCH):
        return _compare_with_eager(draft)
    request = draft.criteria.request
    whole_file = replace(request, repro=replace(request.repro, test=""))
    draft.adopt(
        plain.tests_called(draft.best), replace(draft.criteria, request=whole_file, pinned=None)
    )
    if draft.criteria.request.repro.test:
        return False
    wanted = replace(draft.criteria, request=whole_file.without_oracles(), pinned=None)
    if _ends_by_itself(draft):
        return not request.oracles or draft.adopt([draft.best.source], wanted)
    raising = (text for text in plain.errors_raised(draft.best) if text != draft.best.source)
    return draft.adopt(raising, wanted) and _ends_by_itself(draft)


def drop_settings(draft: Draft) -> None:
    """Arguments and variables that the header gave go, or move into the script."""
    request = draft.criteria.request
    env = request.repro.header.env | request.variant.env
    if env or request.arguments:
        bare = replace(request, variant=replace(request.variant, env={}, args=()))
        sources = [draft.best.source, plain.with_variables(draft.best.source, settings_in(env))]
        draft.adopt(sources, replace(draft.criteria, request=bare.with_header(env={}, args=())))


def polish(draft: Draft) -> None:
    source = polished(draft.best)
    earlier = draft.versions
    if source != draft.best.source and draft.adopt([source], draft.criteria):
        draft.versions[:0] = earlier


def confirm(draft: Draft) -> Confirmation:
    """A version that fails only by luck, or only with hooks, gives way to an earlier one."""
    criteria = draft.criteria
    plainly = criteria.by_itself and not why_not_plain(criteria.request)
    backs = [back for back in _STEPS_BACK if back < len(draft.versions)]
    found = Confirmation(agreed=False)
    for script in [*(draft.versions[-back] for back in backs), draft.versions[0]]:
        if not draft.budget.allows_more():
            draft.notes.append("The budget left no time to confirm it in new processes.")
            return Confirmation(agreed=False)
        draft.progress.say(f"Confirming {code_lines(script.source)} lines in new processes")
        thorough = draft.budget.left > 4 * criteria.bug_seconds
        found = criteria.confirm(draft.text(script), plainly=plainly, thorough=thorough)
        if found.agreed and found.plain != "pass":
            if script is not draft.versions[-1]:
                draft.notes.append("A shorter version did not hold in new processes.")
            draft.keep(script)
            return found
    if found.agreed:
        criteria.blame_hooks(draft.text(draft.versions[0]))
    draft.notes.append("New processes did not always show the bug, so it may be flaky.")
    return Confirmation(agreed=False)
