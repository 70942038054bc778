import pytest

from tests.support.people import join


@pytest.fixture
def boss(project):
    return join(project, "boss", "admin")
