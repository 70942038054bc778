import io

import pytest

from perfdb.maintenance.export_project import export_project
from tests.support.history import fill


@pytest.fixture
def filled(api):
    fill(api)
    return api


@pytest.fixture
def exported(project):
    return lambda: io.BytesIO(b"".join(export_project(project, passwords=True)))
