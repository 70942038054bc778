"""What a column's header says about its cells."""

import re
from functools import lru_cache
from typing import NamedTuple

from perfdb.formats.unit_names import unit_in_name

SPELLINGS = {
    "name": """name, benchmark, benchmark name, benchmarks, bench, test, test name, case, test case,
        scenario, command, operation, workload, function, task""",
    "metric": "metric, metric name, measure",
    "value": "value, result, score, measurement",
    "unit": "unit, units, time unit",
    "better": "better, direction",
    "commit": """commit, commit id, commit hash, commit sha, sha, hash, git sha, git hash,
        git commit, git rev, revision, rev, changelist""",
    "release": "version, release, tag, build, build id, build number",
    "date": """date, timestamp, time stamp, datetime, date time, day, when, run date, started at,
        datum""",
    "commit_date": "commit date, commit time, committed at",
    "machine": "machine, host, hostname, host name, runner",
    "environment": "environment, env",
    "branch": "branch",
    "suite": "suite",
    "error": "error message, failure",
    "status": "status",
    "note": """note, notes, comment, comments, remark, remarks, description, author, message, url,
        link, label, id, index, no, unnamed 0, run, run id, repeat, repetition, rep, trial, attempt,
        sample, samples, iteration, iterations, iters, runs, rounds, error occurred""",
    "statistic": """stddev, stdev, std, std dev, sd, error, err, range, min, max, cv, change, delta,
        diff""",
    "param": """size, n, threads, cores, cpus, workers, batch, batch size, dtype, device, mode,
        backend, variant, config, input, params, parameter, concurrency, os, platform, arch""",
}
ROLES = {
    " ".join(spelling.split()): role
    for role, spellings in SPELLINGS.items()
    for spelling in spellings.split(",")
}
# A row with one of these is a header.
HEADER_ROLES = {"name", "metric", "value", "unit", "commit", "release", "date", "commit_date"}
MEASURES = re.compile(
    r"\b(time|mean|median|average|avg|duration|latency|elapsed|memory|throughput|rate|p\d\d)\b"
)


class Header(NamedTuple):
    text: str
    label: str
    unit: str
    role: str | None

    @property
    def names_a_measure(self) -> bool:
        return bool(self.unit or MEASURES.search(_words(self.label)))


@lru_cache(maxsize=1024)
def read_header(text: str) -> Header:
    text = " ".join(text.split())
    label, unit = unit_in_name(text)
    words = _words(label if unit else re.sub(r"\([^()]*\)$", "", label))
    role = ROLES.get(words) if words else "note"
    if re.match(r"param(eter)? .", words):
        role = "param"
    # With a unit, "build (s)" and "size (MB)" are measurements.
    return Header(text, label, unit, None if unit and role not in ("value", "statistic") else role)


def _words(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
