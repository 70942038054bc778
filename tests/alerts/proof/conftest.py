import pytest

from tests.support.lab import Lab


@pytest.fixture
def lab(api, tmp_path):
    return Lab(api, tmp_path)
