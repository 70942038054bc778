"""What a column's header says about its cells. Letter case says nothing."""

import re
from functools import lru_cache
from typing import NamedTuple

from perfdb.formats.unit_names import FREE_UNITS, unit_in_name
from perfdb.measure.units import parse_unit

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
    "commit_date": "commit date, commit time, committed at, commit timestamp",
    "machine": "machine, host, hostname, host name, runner",
    "environment": "environment, env",
    "branch": "branch",
    "suite": "suite",
    "error": "error message, failure",
    "status": "status",
    "note": """note, notes, comment, comments, remark, remarks, description, author, message, url,
        link, label, id, index, no, unnamed 0, run, run id, repeat, repetition, rep, trial, attempt,
        sample, samples, iteration, iterations, iters, runs, rounds, error occurred, tester, user,
        by, owner, committer, reviewer, subject, title, summary, reason, job, job id, pipeline,
        pipeline id, workflow, pr, pull request, ticket, issue, log, uuid, pid, seed, loops""",
    "statistic": """stddev, stdev, std, std dev, sd, error, err, range, min, max, cv, change, delta,
        diff, minimum, maximum, lower, upper, lower bound, upper bound, score error, spread,
        relative""",
    "param": """size, n, threads, cores, cpus, workers, batch, batch size, dtype, device, mode,
        backend, variant, config, input, params, parameter, concurrency, os, platform, arch,
        input size, problem size, block size, num threads, n threads, thread count, procs,
        processes, nodes, gpus, clients, connections, seq len, sequence length, dim, shape""",
}
# Without their spaces, so that commitId, COMMITID and commit_id are one header.
ROLES = {
    "".join(spelling.split()): role
    for role, spellings in SPELLINGS.items()
    for spelling in spellings.split(",")
}
# A row with one of these is a header.
HEADER_ROLES = {"name", "metric", "value", "unit", "commit", "release", "date", "commit_date"}
MEASURES = re.compile(
    r"time\b|\b(mean|median|average|avg)|duration|latency|elapsed|memory|throughput|\brate\b"
    r"|\bp\d\d\b"
)
# `2*Stdev`, `time_sd`, `95% CI` and `Mean LB`, but not `std sort`.
DEVIATION = re.compile(
    r"std ?dev|stdev|std ?err|deviation|variance|standard error|margin of error|confidence interval"
    r"|\b(std|sd|sem|mad|iqr|cv|rsd|rme|moe|sigma|σ|ci ?\d*( (low|high|lower|upper))?)$"  # noqa: RUF001
    r"|^(mean|median) ?[lu]b$"
)
# Facts of a run, which would start new series if they were params.
ABOUT_A_RUN = re.compile(r"(version|url|link|notes?|comments?|message|\bby|\bid)$")
REPEAT_WORD = r"(?:run|trial|rep|repeat|repetition|sample|iteration|iter|attempt|try|round|pass)"
REPEAT = re.compile(
    rf"(?:(?P<stem>.*) )?(?:{REPEAT_WORD} ?(?:no )?(?P<number>\d{{1,4}})"
    rf"|(?P<ordinal>\d{{1,4}})(?:st|nd|rd|th) {REPEAT_WORD})(?: (?P<rest>.*))?"
)


class Header(NamedTuple):
    text: str
    label: str
    """Without the unit."""
    unit: str
    role: str | None

    @property
    def words(self) -> str:
        return _words(self.label)

    @property
    def names_a_measure(self) -> bool:
        return bool(self.unit or MEASURES.search(self.words))

    @property
    def repeat(self) -> tuple[str, int] | None:
        """For `load run 2`: what is repeated, and which repeat this is."""
        if not (found := REPEAT.fullmatch(self.words[:200])):
            return None
        stem = " ".join(filter(None, [found["stem"], found["rest"]]))
        return stem, int(found["number"] or found["ordinal"])

    @property
    def plain_unit(self) -> str:
        """The same in every letter case, but for `Mb`, which may be bits."""
        known = parse_unit(self.unit).better or re.match(r"[KMGT]i?b", self.unit)
        return self.unit if known and self.unit.lower() not in FREE_UNITS else self.unit.lower()


@lru_cache(maxsize=1024)
def read_header(text: str) -> Header:
    text = " ".join(text.split())
    label, unit = unit_in_name(text)
    if not unit and text.isupper() and (lower := unit_in_name(text.lower()))[1]:
        label, unit = text[: len(lower[0])], lower[1]
    words = _words(label if unit else re.sub(r"\([^()]*\)$", "", label))
    role = ROLES.get(words.replace(" ", "")) if words else "note"
    if re.match(r"param(eter)? .", words):
        role = "param"
    elif DEVIATION.search(words) or label.startswith(("±", "+/-")):
        role = "statistic"
    elif not role and (words.startswith("note ") or ABOUT_A_RUN.search(words)):
        role = "note"
    # With a unit, "build (s)" and "size (MB)" are measurements.
    return Header(text, label, unit, None if unit and role not in ("value", "statistic") else role)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))
