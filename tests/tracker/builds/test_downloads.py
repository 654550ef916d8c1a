"""Which file of a build is taken, and from where."""

from contextlib import closing

import pytest

from regtrack.support import web
from tests.support.servers import WheelIndex
from tests.support.wheels import torch_wheel
from tests.support.world import WORK


def test_the_highest_build_tag_is_taken(world):
    for tag, behaviour in (("10-", "pass"), ("3-", "bug"), ("", "bug")):
        wheel = torch_wheel(world.folder / "made", "2.10.0", behaviour)
        wheel.rename(world.releases / f"torch-2.10.0-{tag}py3-none-any.whl")
    assert world.outcomes(world.write("mine.py", WORK), "--torch", "2.10.0") == ["pass"]


@pytest.mark.parametrize("holder", ["_MAIN", "_MIRROR"])
@pytest.mark.parametrize("asked", ["_MAIN", "_MIRROR"])
def test_a_wheel_is_found_at_either_host(tmp_path, monkeypatch, index, holder, asked):
    wheel = torch_wheel(tmp_path, "2.17.0.dev20261201+cpu")
    path = "/whl/nightly/cpu/" + wheel.name.replace("+", "%2B")
    with closing(WheelIndex()) as other, web.new_session() as session:
        hosts = {"_MAIN": index, "_MIRROR": other}
        for name, server in hosts.items():
            monkeypatch.setattr(web, name, server.url.removeprefix("http:") + "/")
        url = hosts[asked].url + path
        assert not web.is_served(session, url)
        hosts[holder].add(wheel.name, wheel)
        assert web.is_served(session, url)
        assert web.reachable(url) == hosts[holder].url + path
