"""Containment, tried on files and a server that the test sets up itself."""

import pytest

from regtrack.execution.local.sandbox import unavailable
from tests.support.world import WORK


@pytest.mark.skipif(bool(unavailable()), reason="needs a working bubblewrap")
def test_what_an_unreviewed_repro_cannot_reach(world, index):
    world.release("2.12.0")
    secret = world.write("user/secret.txt", "s")
    world.env["HOME"] = str(secret.parent)
    port = index.url.rpartition(":")[2]
    attempts = {
        "reads_home": f"open({str(secret)!r}).read()",
        "connects": f"import socket; socket.create_connection(('127.0.0.1', {port}), 5).close()",
        "writes_build": "import torch; open(torch.__file__, 'a').close()",
        "writes_database": f"open({str(world.db)!r}, 'r+').close()",
        "works": WORK + "import tempfile; tempfile.mkdtemp(); open('own', 'w').close()",
    }
    for name, body in attempts.items():
        world.repro(name, body, "reviewed = false")
    contained = world.results(*attempts)
    assert {result["mode"] for result in contained} == {"sandbox"}
    assert [result["outcome"] for result in contained] == ["bug"] * 4 + ["pass"]
    assert world.outcomes(*attempts, "--no-sandbox", "--trust") == ["pass"] * 5
    world.repro("reviewed", attempts["reads_home"])
    assert world.outcomes("reviewed") + world.outcomes("reviewed", "--sandbox") == ["pass", "bug"]


def test_without_a_sandbox_it_asks_first(world):
    world.release("2.12.0")
    world.write("bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1").chmod(0o755)
    world.env["PATH"] = f"{world.folder / 'bin'}:{world.env['PATH']}"
    world.repro("mine", WORK, "reviewed = false")
    assert "--trust" in world.refuses("run", "mine")
    assert "no namespaces" in world.refuses("run", "mine", "--sandbox")
    assert world.outcomes("mine", "--trust") == ["pass"]
