"""A user's clone of PyTorch, read through its git objects alone."""

import re
import shlex
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from regtrack.support.errors import InputError, ToolError
from regtrack.tracker.model.sourcetree import Changes, is_packaged
from regtrack.tracker.upstream.github import NIGHTLY_TITLE

try:
    import git
except ImportError as error:  # GitPython looks for the program as it is imported
    raise ToolError("--repo needs git.", "Install git.") from error

_GHSTACK = "[ghstack-poisoned]"  # ghstack writes this in every commit of a head branch
_GENERATED = ("torch/version.py", "torch/testing/_internal/generated/")
_FILE_MODES = ("100644", "100755", "000000")


class LogEntry(NamedTuple):
    """One commit in a log."""

    sha: str
    title: str
    body: str
    files: list[str]

    @property
    def pull_request(self) -> int | None:
        found = re.findall(r"^Pull Request resolved: \S+/pull/(\d+)", self.body, re.M)
        found = found or re.findall(r"\(#(\d+)\)$", self.title)
        return int(found[-1]) if found else None


class StaleCheckoutError(InputError):
    """The tip is the git command that mends it."""


class Checkout:
    """A clone of PyTorch. Its work tree is never touched."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._repo = git.Repo(path)
        except (git.InvalidGitRepositoryError, git.NoSuchPathError) as error:
            tip = "Give --repo the top folder of a clone of PyTorch."
            raise InputError(f"{path} is not a git repository.", tip) from error

    def _git(self, *arguments: str) -> str | None:
        """None when git says no."""
        try:
            output = self._repo.git.execute(["git", *arguments], stdout_as_string=False)
        except git.GitCommandError:
            return None
        return output.decode(errors="replace") if isinstance(output, bytes) else str(output)

    def stale(self, cause: str, *refs: str) -> StaleCheckoutError:
        remotes = [remote.name for remote in self._repo.remotes]
        remote = next(
            (name for name in ("upstream", "origin", *remotes) if name in remotes), "origin"
        )
        shallow = self._git("rev-parse", "--is-shallow-repository") == "true"
        wanted = refs or [
            f"+refs/heads/{name}:refs/remotes/{remote}/{name}" for name in ("main", "nightly")
        ]
        words = [
            "git",
            "-C",
            str(self.path),
            "fetch",
            *(["--unshallow"] if shallow else []),
            "--tags",
            remote,
            *wanted,
        ]
        state = "shallow" if shallow else "out of date"
        return StaleCheckoutError(f"{cause}: the checkout is {state}.", f"Run: {shlex.join(words)}")

    def sha(self, ref: str) -> str | None:
        return self._git(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
        )

    def branch(self, *names: str) -> str | None:
        """The freshest copy of a branch: a remote's where there is one."""
        for root in ("refs/remotes/*", "refs/heads"):
            patterns = [f"{root}/{name}" for name in names]
            if found := self._git("for-each-ref", "--format=%(objectname)", *patterns):
                return max(
                    found.split(), key=lambda sha: int(self._git("rev-list", "--count", sha) or 0)
                )
        return None

    @cached_property
    def main(self) -> str:
        if found := self.branch("main", "master"):
            return found
        raise self.stale("There is no main branch")

    def tags(self, pattern: str) -> list[str]:
        return (self._git("tag", "--list", pattern) or "").split()

    def log(self, *arguments: str, files: bool = False) -> list[LogEntry]:
        """Oldest first, along first parents."""
        options = ["--name-only", "--no-renames", "-m"] if files else []
        layout = "--format=%x01%H%x02%s%x02%b%x02"
        text = self._git(
            "-c",
            "core.quotePath=false",
            "log",
            "--first-parent",
            "--reverse",
            "--no-show-signature",
            layout,
            *options,
            *arguments,
            "--",
        )
        records = (record.split("\x02") for record in (text or "").split("\x01")[1:])
        return [
            LogEntry(r[0], r[1], r[2], [path for path in r[-1].split("\n") if path])
            for r in records
            if len(r) >= 4
        ]

    def entry(self, sha: str) -> LogEntry:
        return self.log("-1", sha, files=True)[0]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self._git("merge-base", "--is-ancestor", older, newer) is not None

    def on_main(self, git_version: str | None, label: str) -> str:
        """The commit of main that a build was made from."""
        if not git_version or not re.fullmatch(r"[0-9a-f]{7,64}", git_version):
            raise InputError(
                f"torch {label} does not say which commit it is.", "Choose another build."
            )
        if not (sha := self.sha(git_version)):
            raise self.stale(f"Commit {git_version[:12]} of torch {label} is missing")
        # A nightly is a copy of main's tree on a branch of its own; a release branches off main.
        nightly = NIGHTLY_TITLE.match(self.entry(sha).title)
        found = self.sha(nightly[2]) if nightly else self._git("merge-base", self.main, sha)
        if not found:
            raise self.stale(f"The commit of main behind torch {label} is missing")
        return found

    def nightlies(self) -> list[tuple[str, str]]:
        """The date and the commit of main of each nightly, oldest first."""
        branch = self.branch("nightly")
        titles = (
            (entry.title for entry in self.log(branch, "--grep=nightly release")) if branch else ()
        )
        return [(found[1], found[2]) for title in titles if (found := NIGHTLY_TITLE.match(title))]

    def read(self, sha: str, path: str) -> str:
        return self._git("cat-file", "blob", f"{sha}:{path}") or ""

    def changes(self, base: str, target: str) -> Changes:
        """What turns the Python tree of one commit into that of another."""
        raw = self._git("diff-tree", "-r", "-z", "--no-renames", base, target, "--", "torch")
        if raw is None:
            raise self.stale(f"Cannot compare {base[:12]} with {target[:12]}")
        fields = raw.split("\0")
        changes = {}
        for about, path in zip(fields[::2], fields[1::2], strict=False):
            _, mode, _, blob, status = about.split()
            if is_packaged(path) and not path.startswith(_GENERATED) and mode in _FILE_MODES:
                changes[path] = (
                    None if status == "D" else self._repo.odb.stream(bytes.fromhex(blob)).read()
                )
        return changes

    def _base_of_stack(self, sha: str) -> str | None:
        """For a ghstack pull request, what it lies on. Its head holds those below it as well."""
        heads = self._git("for-each-ref", "--points-at", sha, "--format=%(refname)") or ""
        stacked = [ref for ref in heads.split() if re.search(r"/gh/[^/]+/\d+/head$", ref)]
        if stacked and (base := self.sha(stacked[0].removesuffix("head") + "base")):
            return base
        if stacked or _GHSTACK in self.entry(sha).body:
            cause = f"{sha[:12]} is of a ghstack pull request, whose base branch is missing"
            raise self.stale(cause, "+refs/heads/gh/*:refs/remotes/origin/gh/*")
        return None

    def diff(self, sha: str) -> str:
        """What a commit on main changed, or a pull request's branch that has not landed."""
        if self.is_ancestor(sha, self.main):
            words = [f"{sha}~1", sha]
        else:
            words = [f"{self._base_of_stack(sha) or self.main}...{sha}"]
        return (
            self._git(
                "diff", "--no-color", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/", *words
            )
            or ""
        ) + "\n"

    def reverted_by(self, sha: str) -> str | None:
        reverts = self.log(
            f"{sha}..{self.main}", "--fixed-strings", f"--grep=This reverts commit {sha}"
        )
        return reverts[0].sha if reverts else None

    def resolve(self, ref: str) -> str:
        """A sha, a tag, a branch or pr:NUMBER. A merged pull request is its last landing."""
        if pull := re.fullmatch(
            r"(?:pr:|#|https://github\.com/pytorch/pytorch/pull/)(\d+)", ref, re.I
        ):
            mentions = self.log(self.main, "-E", f"--grep=(#|/pull/){pull[1]}([^0-9]|$)")
            landed = [entry.sha for entry in mentions if entry.pull_request == int(pull[1])]
            head = f"refs/pull/{pull[1]}/head"
            if found := landed[-1] if landed else self.sha(head):
                return found
            raise self.stale(f"Pull request {pull[1]} is not on main", "main", f"+{head}:{head}")
        if found := self.sha(ref) or self.branch(ref):
            return found
        raise self.stale(f"{ref} is no build and no known commit. If it is spelled right")
