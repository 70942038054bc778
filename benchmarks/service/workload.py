"""The runs that every contender stores: 1,000 benchmarks a suite, with 5 samples each."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

SERIES = 1_000
SAMPLES = 5
RUNS = 1_000
SHARDS = 4
PULL_REQUESTS = 10
START = datetime(2024, 1, 1, tzinfo=UTC)
NAMES = [f"module_{index // 20}.benchmark_{index}" for index in range(SERIES)]


@cache
def levels(suite: int, period: int) -> np.ndarray:
    """Every fiftieth commit moves 2% of the series by 10%, up or down."""
    chance = np.random.default_rng([suite, period])
    if period == 0:
        return 10 ** chance.uniform(-6, -2, SERIES)
    return levels(suite, period - 1) * chance.choice(
        [1, 1.1, 1 / 1.1], SERIES, p=[0.98, 0.01, 0.01]
    )


def samples(suite: int, number: int) -> np.ndarray:
    """A row for each series. Runs differ by 1%, and a run's samples by 1% more."""
    chance = np.random.default_rng([suite, number, 1])
    value = levels(suite, number // 50) * chance.normal(1, 0.01, SERIES)
    return value[:, None] * chance.normal(1, 0.01, (SERIES, SAMPLES))


def commit_time(number: int) -> datetime:
    return START + timedelta(hours=number)


def commit_id(number: int) -> str:
    return f"{number * 2654435761 % 2**32:08x}" * 5


def document(suite: int, number: int) -> dict:
    return {
        "suite": f"suite-{suite}",
        "branch": "main",
        "commit": {
            "id": commit_id(number),
            "parents": [commit_id(number - 1)],
            "time": commit_time(number).isoformat(),
        },
        "started_at": commit_time(number).isoformat(),
        "entries": [
            {"name": name, "samples": row}
            for name, row in zip(NAMES, samples(suite, number).tolist(), strict=True)
        ],
    }


def with_other_cases(suite: int, number: int) -> list[dict]:
    """Each upload leaves out another tenth of the cases, and brings two that are new."""
    run = document(suite, number)
    left_out = set(np.random.default_rng([suite, number, 2]).choice(SERIES, SERIES // 10).tolist())
    new = [run["entries"][index] | {"name": f"added_{number}_{index}"} for index in range(2)]
    kept = [entry for index, entry in enumerate(run["entries"]) if index not in left_out]
    return [run | {"entries": kept + new}]


def in_shards(suite: int, number: int) -> list[dict]:
    run = document(suite, number)
    return [run | {"entries": run["entries"][shard::SHARDS]} for shard in range(SHARDS)]


def candidate(suite: int, base: int, number: int) -> dict:
    """A pull request that changes nothing."""
    run = document(suite, base)
    noise = np.random.default_rng([suite, base, number, 3]).normal(1, 0.01, (SERIES, SAMPLES + 1))
    values = levels(suite, base // 50)[:, None] * noise[:, :1] * noise[:, 1:]
    for entry, row in zip(run["entries"], values.tolist(), strict=True):
        entry["samples"] = row
    commit = {"id": f"pr-{base}-{number}", "parents": [commit_id(base)]}
    return run | {"commit": commit, "branch": f"topic-{number}", "base": commit_id(base)}


def with_pull_requests(suite: int, number: int) -> list[dict]:
    return [document(suite, number), *(candidate(suite, number, n) for n in range(PULL_REQUESTS))]
