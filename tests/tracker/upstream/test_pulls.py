"""Links to comments, and the diffs of pull requests."""

import pytest

from regtrack.support.errors import RegtrackError
from regtrack.tracker.upstream.checkout import Checkout
from tests.support.clone import Clone
from tests.support.world import WORK
from tests.tools.importing.test_import import FENCED


def test_a_link_to_a_comment_chooses_its_script(world, github):
    github.add(7, FENCED, ["Me too", FENCED.replace("ones(3)", "ones(44)")])
    link = "https://github.com/pytorch/pytorch/issues/7#issuecomment-901"
    world.run("import", link, "-o", "linked.py")
    assert "ones(44)" in (world.folder / "linked.py").read_text()


def test_a_diff_that_is_too_large_is_not_blamed_on_the_token(world, github):
    world.history("bug")
    github.interruptions.append((406, {}))
    pull = "https://github.com/pytorch/pytorch/pull/7"
    said = world.run("run", world.write("mine.py", WORK), "--patch", pull, code=None).stderr
    assert "20,000 lines" in said and "TOKEN" not in said


def test_a_stacked_pull_request_is_its_own_change_alone(tmp_path):
    clone = Clone(tmp_path)
    clone.land("Start", {"torch/version.txt": "1\n", "torch/__init__.py": ""})
    clone.git("checkout", "-q", "-b", "gh/someone/2/base")
    clone.land("Update [ghstack-poisoned]", {"torch/below.py": "BELOW = 1\n"})
    clone.git("checkout", "-q", "-b", "gh/someone/2/head")
    head = clone.land("Update [ghstack-poisoned]", {"torch/own.py": "OWN = 1\n"})
    diff = Checkout(tmp_path).diff(head)
    assert "OWN" in diff and "BELOW" not in diff
    clone.git("branch", "-D", "gh/someone/2/base")
    with pytest.raises(RegtrackError, match="base branch is missing"):
        Checkout(tmp_path).diff(head)
