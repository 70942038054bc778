from ipaddress import ip_network

import pytest

from testbed.gitlab_stand_in import GitLabStandIn
from tests.forges.stand_in_github import GitHubStandIn


@pytest.fixture(autouse=True)
def loopback_allowed(settings):
    settings.PERFDB_OUTBOUND_ALLOW = [ip_network("127.0.0.1/32")]


@pytest.fixture
def github():
    with GitHubStandIn() as server:
        yield server


@pytest.fixture
def gitlab():
    with GitLabStandIn() as server:
        yield server


@pytest.fixture(params=["github", "gitlab"])
def either(request):
    return request.getfixturevalue(request.param)
