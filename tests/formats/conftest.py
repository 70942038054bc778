import json
from pathlib import Path

import pytest

from perfdb.formats import ReadOptions, read_bytes
from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import flatten


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def runs():
    """The runs in bytes, text or JSON data."""
    return lambda content, **options: read_bytes(as_bytes(content), ReadOptions(**options))


@pytest.fixture
def measured(runs):
    def read(content, **options):
        return [m for run in runs(content, **options) for m in flatten(run).measurements]

    return read


@pytest.fixture
def omitted(runs):
    return lambda content: [each for run in runs(content) for each in flatten(run).omissions]


@pytest.fixture
def refusal(runs):
    def read(content, **options):
        with pytest.raises(InvalidInput) as caught:
            runs(content, **options)
        return str(caught.value)

    return read
