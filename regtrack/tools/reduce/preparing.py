"""The first steps of a reduction: learn what the original does, and make its trials cheap."""

from dataclasses import replace

from regtrack.support.errors import InputError, NoAnswerError
from regtrack.tools.reduce.criteria import Criteria
from regtrack.tools.reduce.draft import Draft
from regtrack.tools.reduce.passes import plain
from regtrack.tools.scripts.script import Script
from regtrack.tracker.evidence.coldness import may_skip_teardown
from regtrack.tracker.model.judging import decide, signature_to_keep
from regtrack.tracker.model.posting import ANY_TEXT
from regtrack.tracker.model.script import parse
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial
from regtrack.worker.protocol import MISMATCH


def baseline(draft: Draft, *, insisted: bool) -> Trial:
    """Learn what can be asked of smaller scripts. Returns the trial that showed the bug.

    With `insisted`, the user chose the good builds, so one that does not pass is an error.
    """
    criteria = draft.criteria
    name = criteria.request.repro.name
    # In a triage, `ablate` starts the failing build's warm parent meanwhile.
    *on_goods, first = criteria.run_on([*criteria.goods, criteria.failing], draft.best.source)
    outcome, why = decide(first.failure, criteria.signature)
    if outcome != "bug" or why is None:
        detail = f" ({why.summary()})" if why else ""
        cause = f"{name} is {outcome} on torch {criteria.failing.label}{detail}."
        tip = "Give --torch a build that shows the bug, or an --oracle that sees it."
        raise NoAnswerError(cause, tip)
    criteria.seconds[criteria.failing.key] = first.duration
    criteria.bug_seconds = first.duration
    criteria.signature = signature_to_keep(why, criteria.signature)
    criteria.hasty = may_skip_teardown(first)
    goods = []
    for good, trial in zip(criteria.goods, on_goods, strict=True):
        outcome, why = decide(trial.failure, criteria.signature)
        if outcome == "pass":
            goods.append(good)
            criteria.seconds[good.key] = trial.duration
            criteria.good_seconds += trial.duration
        elif insisted:
            cause = f"{name} does not pass on {good.label}: {why.summary() if why else outcome}"
            raise InputError(cause, "Give --good a build on which it passes.")
    criteria.goods = goods
    criteria.valid_in_eager, values = criteria.in_eager(draft.best)
    criteria.pin_check(draft.best, values, first)
    if not criteria.valid_in_eager:
        draft.notes.append(
            "The original does not pass with compiling turned off,"
            " so validity in eager was not checked."
        )
    if not goods:
        draft.notes.append(
            "No good build was known, so it may have drifted to another bug with the same"
            " signature."
        )
    if criteria.pinned and criteria.pinned.statements:
        draft.notes.append("Its check also fails without compiling, so all that feeds it was kept.")
    draft.keep(Script(draft.best.source, values))
    return first


def drop_secrets(draft: Draft) -> None:
    """Those that the script itself spells out go, unless the bug needs them."""
    criteria = draft.criteria
    clean = criteria.posting.without_secrets(draft.best.source)
    if clean == draft.best.source:
        return
    if signature := criteria.signature:
        message = criteria.posting.without_secrets(signature.message, ANY_TEXT)
        criteria = replace(criteria, signature=Signature(signature.type, message))
    if parse(clean) is None or not draft.adopt([clean], criteria):
        draft.notes.append("Its code holds a credential that the bug needs. Do not post it.")


def use_cheaper_backend(draft: Draft, script: Script) -> bool:
    """Trials without Inductor take a tenth of the time, and the layer is worth knowing."""
    names_backend = "eager" in script.source.replace("force_eager", "")
    if "torch.compile" not in script.source or names_backend:
        return False
    sources = [plain.with_backend(script, name) for name in ("eager", "aot_eager")]
    return draft.adopt(sources, draft.criteria)


def by_oracle(criteria: Criteria) -> Criteria:
    """The same criteria with the eager oracle in place of the script's own comparison."""
    request = criteria.request.without_oracles().with_header(oracle=("eager",))
    return replace(criteria, request=request, signature=Signature(MISMATCH), pinned=None)
