"""However a sample is damaged, it is either read or refused with a message."""

import gzip
import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from perfdb.formats import ReadOptions, read_bytes
from perfdb.formats.options import CHOICES
from perfdb.formats.tensorflow.export import export_json
from perfdb.measure.codec import dump_json
from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import flatten

FILES = {
    f"{path.parent.name}/{path.name}": path.read_bytes()
    for path in sorted((Path(__file__).parent / "samples").glob("*/*"))
}
FILES["pyperf/single_timeit.json.gz"] = gzip.decompress(FILES["pyperf/single_timeit.json.gz"])
FOLDERS = sorted({name.split("/")[0] for name in FILES})
JSON_FOLDERS = sorted({name.split("/")[0] for name in FILES if name.endswith(".json")})
PIECES = [
    *(
        text.encode()
        for text in [
            '"',
            ",",
            ";",
            ".",
            "{",
            "}",
            "[",
            "]",
            "-",
            "0",
            "9999999999999999999999",
            "1e999",
            "NaN",
            "²",
            "µ",
            "#",
        ]
    ),
    *(b"", b"\n", b"\t", b"\x00", b"\xff", b"\\ud800", b"null", b"31/02/2026"),
]
VALUES = [
    *(None, True, 0, -1, 1.5, 10**30, 10**400, 1e308, float("nan"), float("inf")),
    *("", " ", "x", "\x00", "\ud800", "x" * 1500, "0001-01-01T00:00:00+01:00"),
    *([], [None], [[]], ["x"], [{}], {}, {"": None}, {"name": []}),
]
pytestmark = pytest.mark.filterwarnings("ignore:Bool value:FutureWarning")
seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    max_examples=int(os.environ.get("PERFDB_MUTATIONS", "120")),
)


def pick(random, folder, suffix=""):
    names = [name for name in FILES if name.startswith(f"{folder}/") and name.endswith(suffix)]
    return FILES[random.choice(names)]


def survive(data, **options):
    try:
        runs = read_bytes(data, ReadOptions(**options))
    except InvalidInput as error:
        assert error.reason
        assert str(error).isprintable()
        assert "FAKE-SECRET" not in str(error)
        return
    assert runs
    for run in runs:
        flatten(run)
        export_json(run)
    assert len(read_bytes(dump_json(runs))) == len(runs)


@pytest.mark.parametrize("folder", FOLDERS)
@seeded
@given(random=st.randoms(use_true_random=True))
def test_damaged_bytes(folder, random):
    data = pick(random, folder)
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(data))
        end = start + random.choice([0, 1, 1, 5, 50, len(data)])
        data = data[:start] + random.choice(PIECES) + data[end:]
    survive(data)


@pytest.mark.parametrize("folder", JSON_FOLDERS)
@seeded
@given(random=st.randoms(use_true_random=True))
def test_a_replaced_json_value(folder, random):
    data = pick(random, folder, ".json")
    with suppress(json.JSONDecodeError):
        parent = root = json.loads(data)
        while True:
            key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not parent[key] or not isinstance(parent[key], dict | list) or random.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = random.choice(VALUES)
        data = json.dumps(root).encode()
    survive(data)


@pytest.mark.parametrize("file_format", CHOICES["file_format"])
def test_the_wrong_format_is_named(file_format):
    for data in [*FILES.values(), b"", b"[]", b"{}", b"null", b"7", b'"x"', b"[[]]", b"[1]"]:
        survive(data, file_format=file_format)
