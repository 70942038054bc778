"""Measure perfdb beside LNT and bare SQL at a million results, and against itself at more.

python -m venv lnt && lnt/bin/pip install llvm-lnt psycopg2-binary gunicorn
python -m benchmarks.service lnt
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path

import psycopg

from benchmarks.service import workload
from benchmarks.service.bare import Bare, database_bytes
from benchmarks.service.lnt import Lnt
from benchmarks.service.ours import Perfdb, web_peak_bytes
from benchmarks.service.timing import calling, take_turns
from testbed.servers import Postgres, Redis

MILLION = workload.RUNS * workload.SERIES
MEGABYTE = 1_000_000
READS = range(300, 1000, 33)
SHORT_SUITE = 100_000
missed = []


def report(what: str, figures: str, target: str, met: bool) -> None:
    print(f"| {what} | {figures} | {target} | {'met' if met else 'MISSED'} |", flush=True)
    if not met:
        missed.append(what)


def milliseconds(times: dict[str, float]) -> str:
    return ", ".join(f"{name} {seconds * 1000:,.1f} ms" for name, seconds in times.items())


def rates(times: dict[str, float]) -> str:
    return ", ".join(f"{name} {workload.SERIES / seconds:,.0f}" for name, seconds in times.items())


def vacuum(*urls: str) -> None:
    """As PostgreSQL would have done by now, in a database that was filled over years."""
    for url in urls:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")


def against_peers(ours: Perfdb, lnt: Lnt, bare: Bare) -> None:
    everyone = {"perfdb": ours, "LNT": lnt, "bare SQL": bare}
    sizes = {name: database_bytes(each.url) / MILLION for name, each in everyone.items()}
    figures = ", ".join(f"{name} {size:.0f}" for name, size in sizes.items())
    report("bytes a result", figures, "at most 174", round(sizes["perfdb"]) <= 174)

    contenders = {name: calling(each.history) for name, each in everyone.items()}
    times = take_turns(contenders | {"/healthz": calling(ours.nothing)}, READS)
    ratio = times["LNT"] / times["perfdb"]
    report(
        "history of 1,000 points",
        f"{milliseconds(times)}: {ratio:.1f} x LNT",
        "15 x LNT",
        ratio >= 15,
    )

    contenders = {name: calling(each.compare) for name, each in everyone.items()}
    times = take_turns(contenders | {"LNT as text": calling(lnt.compare_as_text)}, READS)
    ratio, as_text = (times[name] / times["perfdb"] for name in ("LNT", "LNT as text"))
    figures = f"{milliseconds(times)}: {ratio:.1f} x LNT ({as_text:.1f} x as text)"
    report("compare two runs", figures, "25 x LNT", ratio >= 25)

    contenders = {"perfdb": partial(ours.prepare, analysed=True), "LNT": lnt.prepare}
    times = take_turns(contenders, range(1000, 1012))
    ratio = times["LNT"] / times["perfdb"]
    report(
        "stored and analysed a second",
        f"{rates(times)}: {ratio:.1f} x LNT",
        "25 x LNT",
        ratio >= 25,
    )

    with ours.without_analysis():
        contenders = {"perfdb": partial(ours.prepare, analysed=False), "bare COPY": bare.prepare}
        times = take_turns(contenders, range(1012, 1072))
    share = times["bare COPY"] / times["perfdb"]
    report(
        "results stored a second",
        f"{rates(times)}: {share:.2f} of COPY",
        "0.40 of COPY",
        share >= 0.4,
    )


def against_itself(small: Perfdb, large: Perfdb) -> None:
    few, many = (f"{each.results() / MILLION:,.1f}M" for each in (small, large))

    def compare(what: str, preparation, rounds) -> None:
        times = take_turns({few: preparation(small), many: preparation(large)}, rounds)
        ratio = times[many] / times[few]
        report(what, f"{milliseconds(times)}: {ratio:.2f} x", "1.5 x", ratio <= 1.5)

    for name in small.pages():
        compare(f"page: {name}", lambda each, name=name: each.prepare_page(name), range(12))
    compare("history", lambda each: calling(each.history), READS)
    compare("comparison", lambda each: calling(each.compare), READS)
    first = len(small.runs)
    rounds = range(first, first + 12)
    compare("upload and analysis", lambda each: partial(each.prepare, analysed=True), rounds)
    with small.without_analysis(), large.without_analysis():
        rounds = range(first + 12, first + 52)
        compare("upload", lambda each: partial(each.prepare, analysed=False), rounds)


def against_a_short_history(ours: Perfdb) -> None:
    """Both at the same place in the detector's blocks, whose work is a sawtooth of 128 points."""
    shorter = 6 * 128
    ours.fill(suite=SHORT_SUITE, runs=1124 - shorter)
    contenders = {
        f"{1124 - shorter} points": lambda n: ours.prepare(
            n - shorter, analysed=True, suite=SHORT_SUITE
        ),
        "1,124 points": partial(ours.prepare, analysed=True),
    }
    times = take_turns(contenders, range(1124, 1140))
    short, long = times.values()
    figures = f"{milliseconds(times)}: {long / short:.2f} x"
    report("upload and analysis, by length of history", figures, "1.2 x", long / short <= 1.2)


def as_real_ci(ours: Perfdb) -> None:
    """Each shape in a suite of its own, beside one whose uploads are all alike."""
    shapes = {
        "the same cases": lambda suite, number: [workload.document(suite, number)],
        "cases that differ": workload.with_other_cases,
        f"{workload.SHARDS} shards": workload.in_shards,
        f"{workload.PULL_REQUESTS} pull requests a run": workload.with_pull_requests,
    }
    suites, runs = dict(zip(shapes, count(SHORT_SUITE + 1))), 200
    for name, suite in suites.items():
        # The last shape's history is main's alone.
        ours.fill(suite, runs, shapes[name] if "pull" not in name else None)

    def measure(rounds: range, *, analysed: bool) -> dict[str, float]:
        def preparation(name: str):
            def prepare(number: int):
                return ours.prepare_documents(shapes[name](suites[name], number), analysed=analysed)

            return prepare

        times = take_turns({name: preparation(name) for name in shapes}, rounds)
        results = {n: sum(len(d["entries"]) for d in shapes[n](suites[n], runs)) for n in shapes}
        return {name: results[name] / seconds for name, seconds in times.items()}

    analysed = measure(range(runs, runs + 12), analysed=True)
    with ours.without_analysis():
        stored = measure(range(runs + 12, runs + 24), analysed=False)
    for name in shapes:
        figures = f"stored {stored[name]:,.0f}, and analysed or judged {analysed[name]:,.0f}"
        print(f"| results a second, with {name} | {figures} | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("lnt", type=Path, help="a virtual environment that holds LNT")
    parser.add_argument("--results", type=int, default=10 * MILLION, help="of the large database")
    options = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres(fsync=True))

        def start(name: str, url: str, token: str = "") -> Perfdb:
            redis = stack.enter_context(Redis())
            return stack.enter_context(closing(Perfdb(folder / name, url, redis.url, token)))

        print("| Measure | Figures | Target | |\n|---|---|---|---|", flush=True)
        ours = start("small", postgres.new_database())
        ours.fill()
        with closing(Lnt(options.lnt.resolve(), folder / "lnt", postgres.new_database())) as lnt:
            bare = Bare(postgres.new_database())
            lnt.fill()
            bare.fill()
            vacuum(ours.url, lnt.url, bare.url)
            against_peers(ours, lnt, bare)

        peak = web_peak_bytes(ours.service)
        ours.close()
        copy = postgres.new_database(template=ours.url)
        small, large = start("small", ours.url, ours.token), start("large", copy, ours.token)
        large.grow(options.results)
        small.settle()
        vacuum(small.url, large.url)
        against_itself(small, large)
        against_a_short_history(small)
        as_real_ci(small)
        small.export()
        peak = max(peak, web_peak_bytes(small.service), web_peak_bytes(large.service)) / MEGABYTE
        report("web process, import and export included", f"{peak:.0f} MB", "250 MB", peak < 250)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
