"""A git repository in PyTorch's form: squashed pull requests, reverts and a nightly branch."""

import os
import subprocess

_WHO = {"NAME": "tests", "EMAIL": "tests@example.invalid"}
_ENV = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in _WHO.items()}


class Clone:
    def __init__(self, path):
        self.path, self._pulls, self._nightly = path, 1000, None
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        env = os.environ | _ENV | {"GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(
            ["git", *arguments], cwd=self.path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _commit(self, message):
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def land(self, title, files):
        """`files` maps each path to its new text, or to None to delete it."""
        for name, text in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "-A")
        self._pulls += 1
        url = f"https://github.com/pytorch/pytorch/pull/{self._pulls}"
        return self._commit(f"{title} (#{self._pulls})\n\nPull Request resolved: {url}")

    def filler(self, count):
        """Harmless commits, some of them outside the package."""
        for _ in range(count):
            number = self._pulls
            name = "test/test_more.py" if number % 4 == 0 else f"torch/_filler_{number % 5}.py"
            self.land(f"Tidy {number}", {name: f"NUMBER = {number}\n"})

    def revert(self, sha):
        title = self.git("log", "-1", "--format=%s", sha)
        self.git("revert", "--no-commit", sha)
        return self._commit(f'Revert "{title}"\n\nThis reverts commit {sha}.')

    def nightly(self, day):
        """Main's tree, on a branch whose only parent is the nightly before."""
        subject = f"{day} nightly release ({self.git('rev-parse', 'main')})"
        parent = ["-p", self._nightly] if self._nightly else []
        self._nightly = self.git("commit-tree", "main^{tree}", *parent, "-m", subject)
        self.git("update-ref", "refs/heads/nightly", self._nightly)
        return self._nightly

    def state(self):
        """What a reader must leave as it is."""
        index = (self.path / ".git" / "index").read_bytes()
        return index, self.git("for-each-ref"), self.git("--no-optional-locks", "status", "-sb")
