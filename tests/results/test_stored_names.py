"""A series that a release stored from a file goes on when today's reader reads that file."""

import gzip
import json
from pathlib import Path

import msgspec
import pytest

from perfdb.formats import read_files
from perfdb.results.models import Result
from testbed.releases import RELEASES
from tests.support.runs import commit

SAMPLES = Path(__file__).parents[1] / "formats/samples"
# By sample, the run documents that the release made of it.
STORED = json.loads(gzip.decompress((RELEASES / "0.1.0/parsed_samples.json.gz").read_bytes()))
# It made series of what is no benchmark in these, or two of one. Those have no successor.
MISREAD = {
    "benchmarkdotnet/summary.txt",
    "cargo-bench/criterion_raw.csv",
    "csv/tasty_bench.csv",
    "csv/total_row.csv",
    "csv/unix_time_long.csv",
    "csv/unix_time_wide.csv",
    "github-action-benchmark/go_second_package_renames.js",
    "go/log_line_starts_with_benchmark.txt",
    "hyperfine/export.csv",
    "hyperfine/sleep.csv",
    "inductor/performance.csv",
}


def post(api, documents, first):
    place = {"branch": "main", "base": None, "candidate": False, "pull_request": None}
    runs = [each | place | {"commit": commit(n)} for n, each in enumerate(documents, first)]
    api.send("runs/", runs)


def measured(**which):
    return set(Result.objects.filter(**which).values_list("series", flat=True))


@pytest.mark.parametrize("name", sorted(STORED.keys() - MISREAD))
def test_each_stored_series_gets_the_next_result(api, project, name):
    post(api, STORED[name], 1)
    last = project.runs.latest("id").pk
    post(api, msgspec.to_builtins(read_files([SAMPLES / name])), 100)
    ended = measured(run__lte=last) - measured(run__gt=last)
    left = [each for each in api.list("series/") if each["id"] in ended]
    assert {f"{each['name']} {each['metric']}" for each in left} == set()
