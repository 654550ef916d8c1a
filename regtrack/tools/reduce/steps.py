"""The steps from a repro to the smallest script that shows its bug."""

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError
from regtrack.support.outputs import Output
from regtrack.support.progress import Progress
from regtrack.tools.reduce import finishing, preparing, project
from regtrack.tools.reduce.criteria import Confirmation, Criteria
from regtrack.tools.reduce.draft import Draft
from regtrack.tools.reduce.result import Reduction, ReductionEnding
from regtrack.tools.reduce.shrinking import shrink
from regtrack.tools.scripts.syntax import code_lines
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.script import parse
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial
from regtrack.worker.protocol import MISMATCH

_MAX_LINES = 3000


def _steps(draft: Draft, first: Trial) -> Confirmation:
    """`first` is the trial in which the original showed its bug."""
    preparing.drop_secrets(draft)
    project.cut_from_top(draft, first)
    # The comparison with eager is written in late, since the oracle lets more be deleted.
    if draft.criteria.signature != Signature(MISMATCH):
        finishing.make_plain(draft)
    if not draft.criteria.by_itself:
        shrink(draft, 0.75)
        finishing.make_plain(draft)
    shrink(draft, 0.95)
    finishing.make_plain(draft)  # a shorter script is easier to rewrite
    finishing.polish(draft)
    finishing.drop_settings(draft)
    project.settle_packages(draft, first)
    return finishing.confirm(draft)


def _is_standalone(draft: Draft, confirmation: Confirmation) -> bool:
    """Whether `python FILE` shows the bug anywhere. If it does not, the draft gets a note."""
    request = draft.criteria.request
    header = request.repro.header
    needs_regtrack = header.limits or header.ranks or header.env or request.variant.env
    if not confirmation.agreed:
        return False
    if confirmation.plain == "bug" and not (needs_regtrack or request.arguments):
        return True
    if confirmation.files:
        files = ", ".join(confirmation.files[:10])
        draft.notes.append(f"It needs these files beside the original: {files}.")
    elif request.device == Device.CUDA_SIM:
        draft.notes.append("The reduced script was not run on hardware, nor under plain Python.")
    else:
        draft.notes.append("It shows its bug only under regtrack, with what its header asks for.")
    return False


def shrink_script(
    criteria: Criteria, progress: Progress, budget: Budget, output: Output, *, insisted: bool
) -> Reduction:
    """With `insisted`, the user chose the good builds. Ctrl-C gives the best so far."""
    repro = criteria.request.repro
    signature = criteria.signature
    before = code_lines(without_header(repro.source))
    if before > _MAX_LINES or parse(repro.source) is None:
        cause = (
            f"{repro.name} is not valid Python here, or is over the limit of {_MAX_LINES} lines."
        )
        raise InputError(cause, "Correct it, or cut it down by hand first.")
    draft = Draft(criteria, progress, budget, output)
    goods = " and ".join(good.label for good in criteria.goods) or "no known build"
    progress.say(f"Reducing {before} lines on {criteria.failing.label}, passing on {goods}")
    first = preparing.baseline(draft, insisted=insisted)
    ended: ReductionEnding
    try:
        confirmation = _steps(draft, first)
        ended = "minimal" if draft.is_minimal else "budget"
    except KeyboardInterrupt:
        confirmation = Confirmation(agreed=False)
        ended = "interrupted"
    standalone = _is_standalone(draft, confirmation)
    text = draft.text(draft.best)
    output.write(text)
    return Reduction(
        repro=repro.name,
        torch=criteria.failing.label,
        good=[good.label for good in draft.criteria.goods],
        signature=str(signature) if signature else None,
        file=str(output.path),
        source=text,
        lines_before=max(before, draft.lines_with_modules),
        lines_after=code_lines(text),
        confirmed=confirmation.agreed,
        standalone=standalone,
        ended=ended,
        trials=sum(criteria.ran),
        seconds=round(budget.spent, 1),
        notes=draft.notes,
    )
