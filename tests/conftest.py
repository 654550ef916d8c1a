from contextlib import closing

import pytest
from hypothesis import settings

from tests.support.servers import GitHubApi, WheelIndex
from tests.support.wheels import package_index
from tests.support.world import World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_hosts(monkeypatch):
    monkeypatch.setenv("REGTRACK_NIGHTLY_INDEX", "off")
    monkeypatch.setenv("REGTRACK_GITHUB_API", "off")


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    return package_index(tmp_path_factory.mktemp("packages"))


@pytest.fixture
def world(tmp_path, packages):
    return World(tmp_path, packages)


@pytest.fixture
def real(tmp_path):
    return World(tmp_path)


@pytest.fixture
def index():
    with closing(WheelIndex()) as server:
        yield server


@pytest.fixture
def github(world):
    with closing(GitHubApi()) as server:
        world.env["REGTRACK_GITHUB_API"] = server.url
        yield server
