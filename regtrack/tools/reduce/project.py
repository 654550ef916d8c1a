"""From a project down to one file: inline its modules, and cut from the top.

A trial of a whole project can take a minute. So single functions and graphs are tried first, each
on inputs like the recorded ones. A miss is cheap, and a hit leaves nearly nothing to delete.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.text import counted, read_text
from regtrack.tools.reduce.criteria import Criteria
from regtrack.tools.reduce.draft import Draft
from regtrack.tools.reduce.passes.flattening import Source, flattened
from regtrack.tools.reduce.passes.graphs import graph_scripts
from regtrack.tools.reduce.passes.isolating import functions_alone, up_to_line
from regtrack.tools.reduce.passes.tidying import applied
from regtrack.tools.reduce.preparing import by_oracle, use_cheaper_backend
from regtrack.tools.scripts.script import Script
from regtrack.tools.scripts.syntax import code_lines
from regtrack.tracker.model import script as scripts
from regtrack.tracker.model.judging import decide, judge
from regtrack.tracker.model.request import Instruments, Override
from regtrack.tracker.model.trial import Trial
from regtrack.worker.observe.reads import is_unreviewed

_WITH_TORCH = {"torch", "numpy", "sympy", "triton"}  # every build has these
_MAX_LINES = 20_000  # of a project's modules together
_SHORT = 20  # lines, below which a script has no top to cut from
_SHARE = 0.55  # of the budget
_LIBRARY_FRAMES = 3  # whose functions are tried alone
_QUOTED_FRAME = re.compile(r'File "([^"\x00]+)", line (\d{1,9}), in ')  # as Dynamo shows its place


def libraries_in(script: Script) -> set[str]:
    """The modules that it imports, beyond Python's own and those that come with torch."""
    return scripts.imported(script.tree) - sys.stdlib_module_names - _WITH_TORCH


def _dotted_names(file: Path, folder: Path) -> Iterator[str]:
    """Those by which a file may have been imported: from the script's folder, or its package's."""
    root = file.parent
    while (root / "__init__.py").exists():
        root = root.parent
    for each in (folder, root):
        if file.is_relative_to(each):
            parts = file.relative_to(each).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


def _own_modules(trial: Trial, script: Path) -> dict[str, Source]:
    """The user's files that the trial imported."""
    modules: dict[str, Source] = {}
    for name in trial.inputs:
        file = (script.parent / name).resolve()
        if file.suffix == ".py" and file != script and file.is_file():
            source = Source(name, read_text(file))
            modules |= dict.fromkeys(_dotted_names(file, script.parent), source)
    return modules


def _flat(draft: Draft, trial: Trial) -> Script | None:
    """The script with its own modules in it, if it has any, and that still runs in eager."""
    criteria = draft.criteria
    path = criteria.request.repro.path
    source = ""
    with suppress(InputError, SyntaxError, ValueError, ImportError):
        modules = _own_modules(trial, path)
        if not modules:
            return None
        source = flattened(draft.best.source, modules)
        if any(is_unreviewed(str(path.parent / each.path)) for each in modules.values()):
            draft.is_reviewed = False
    if source == draft.best.source:
        return None
    if source and code_lines(source) <= _MAX_LINES:
        source = criteria.posting.without_secrets(source)
        valid, values = criteria.in_eager(Script(source))
        if valid or not criteria.valid_in_eager:
            files = counted(len(set(modules.values())), "module")
            draft.lines_with_modules = code_lines(source)
            draft.progress.say(f"With its {files} it has {draft.lines_with_modules} lines")
            return Script(source, values)
    draft.notes.append("Its own modules could not be put into one file.")
    return None


def _without_packages(criteria: Criteria) -> Criteria:
    request = criteria.request
    repro = replace(request.repro, dependencies=())
    variant = replace(request.variant, packages=())
    return replace(criteria, request=replace(request, repro=repro, variant=variant))


def _functions(script: Script) -> list[str]:
    """Each function alone that needs only torch, the smallest first."""
    made = (applied(script, edit, thorough=True) for edit in functions_alone(script))
    alone = [each for each in made if each and not libraries_in(each)]
    return [each.source for each in sorted(alone, key=lambda each: each.size)]


def _graphs(criteria: Criteria, script: Script) -> Iterator[str]:
    """Each graph that Dynamo captures. The last goes first, since a crash ends the list."""
    asked = Instruments(capture=True, record=True)
    request = replace(criteria.request, instruments=asked)
    seen = criteria.run(criteria.failing, script.source, request).observed
    if seen:
        for code, inputs in reversed(list(zip(seen.graphs, seen.graph_inputs, strict=False))):
            yield from graph_scripts(script, code, inputs)


def _traced_in_libraries(criteria: Criteria, trial: Trial) -> Iterator[tuple[Path, int]]:
    """The lines of installed packages at which tracing stopped, the innermost first."""
    failure = decide(trial.failure, criteria.signature)[1]
    if not (failure and failure.chain):
        return
    outer = failure.chain[0]
    places = [(file, int(line)) for file, line in _QUOTED_FRAME.findall(outer.message)]
    if outer.unbacked:
        places = [(file, line) for file, line, _ in outer.unbacked.program.frames]
    build = criteria.failing
    # A script can report any path, so only the build's own folders are read.
    folders = Path(build.folder).resolve(), build.torch_folder.parent.resolve()
    for file, line in reversed(places):
        path = Path(file).resolve()
        is_installed = any(map(path.is_relative_to, folders))
        is_torchs = path.is_relative_to(build.torch_folder.resolve())
        if is_installed and not is_torchs and path.suffix == ".py" and path.is_file():
            yield Path(file), line


def _library_functions(criteria: Criteria, script: Script, trial: Trial) -> Iterator[str]:
    """Where tracing fails no graph is captured, so the library's own code stands in for one."""
    for file, line in islice(_traced_in_libraries(criteria, trial), _LIBRARY_FRAMES):
        source = read_text(file)
        marked = {str(file): Script(source).marked()}
        asked = Instruments(override=Override(off=True), record=True, sources=marked, hasty=True)
        request = replace(criteria.request.without_oracles(), instruments=asked)
        seen = criteria.run(criteria.failing, script.source, request).observed
        library = Script(source, seen.values if seen else {})
        for edit in up_to_line(library, line, script):
            alone = applied(library, edit, thorough=True)
            if alone and not libraries_in(alone) and "from ." not in alone.source:
                yield alone.source


def _judges(draft: Draft, script: Script, trial: Trial) -> Criteria:
    """A part of the script lacks its check of values. The oracle serves, if it sees the bug too."""
    criteria = draft.criteria
    failure = decide(trial.failure, criteria.signature)[1]
    is_own_check = failure and failure.is_check and "eager" not in criteria.request.oracles
    if is_own_check and criteria.valid_in_eager:
        watched = by_oracle(criteria)
        if judge(watched.run(criteria.failing, script.source).failure, watched.signature) == "bug":
            return watched
    return criteria


def cut_from_top(draft: Draft, trial: Trial) -> None:
    """`trial` is the one in which the original showed its bug."""
    flat = _flat(draft, trial)
    script = flat or draft.best
    if use_cheaper_backend(draft, script):
        script = draft.best
    if code_lines(script.source) > _SHORT or libraries_in(script):
        judges = _judges(draft, script, trial)
        # For a script that is one file and needs only torch, shrinking tries the functions itself.
        if flat or libraries_in(script) or judges is not draft.criteria:
            draft.progress.say("Compiling its functions one at a time")
            if draft.adopt(_functions(script), _without_packages(judges), _SHARE):
                return
        if libraries_in(script):
            functions = _library_functions(judges, script, trial)
            if draft.adopt(functions, _without_packages(judges), _SHARE):
                draft.notes.append("It holds a part of a library's code, under that one's licence.")
                return
            draft.progress.say("Trying the captured graphs as scripts")
            if draft.adopt(_graphs(judges, script), _without_packages(judges), _SHARE):
                return
    if script is flat and not draft.adopt([script.source], draft.criteria):
        draft.notes.append("With its own modules in one file, it did not show the bug.")


def settle_packages(draft: Draft, trial: Trial) -> None:
    """Drop the further packages if it imports none of them any more. Otherwise name versions."""
    criteria = draft.criteria
    request = criteria.request
    if not (request.repro.packages or request.variant.packages) or request.repro.test:
        return
    if not libraries_in(draft.best) and draft.adopt(
        [draft.best.source], _without_packages(criteria)
    ):
        return
    versions = trial.environment.added

    def pinned(requirement: str) -> str:
        version = versions.get(re.sub(r"[-_.]+", "-", requirement).lower())
        return f"{requirement}=={version}" if version else requirement

    repro = replace(request.repro, dependencies=tuple(map(pinned, request.repro.dependencies)))
    variant = replace(request.variant, packages=tuple(map(pinned, request.variant.packages)))
    criteria.request = replace(request, repro=repro, variant=variant)
    draft.notes.append(f"It still needs {', '.join((*repro.packages, *variant.packages))}.")
