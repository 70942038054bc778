"""Posts bodies that are past each limit, and large ones that are within them, to a real server.

    python -m benchmarks.limits [--servers] [--cap MIB] [NAME...]

Each body meets a fresh web process, whose data segment is capped (Linux only). The table gives
the answer, and the process's CPU time and peak memory.
"""

import argparse
import contextlib
import gzip
import json
import random
import re
import resource
import sys
import tempfile
from pathlib import Path

import psutil

from testbed.servers import HOST, Postgres
from testbed.service import Service

MIB = 2**20


def listed(item, count, before="[", after="]"):
    items = (item % n for n in range(count)) if "%" in item else [item] * count
    return (before + ",".join(items) + after).encode()


def entries(item, count):
    return listed(item, count, '{"entries":[', "]}")


def lines(line, count, before=""):
    return (before + "".join(line % n for n in range(count))).encode()


def large_run(*, indent):
    chance = random.Random(0)
    cases = [
        {
            "name": f"tests/models/test_layers.py::TestAttention::test_{'forward_' * 10}{number}",
            "params": {"device": "cuda", "dtype": "bfloat16", "shape": "64x512x1024", "threads": 8},
            "iters": 100,
            "samples": [chance.random() / 1000 for _ in range(5)],
        }
        for number in range(100_000)
    ]
    return json.dumps({"suite": f"indent-{indent}", "entries": cases}, indent=indent).encode()


def amplified():
    metrics = [{"name": f"m{n}", "value": 1} for n in range(1000)]
    case = {"params": {"p": "x" * 19_000}, "metrics": metrics}
    return json.dumps({"entries": [case | {"name": f"n{n}"} for n in range(400)]}).encode()


def many_results():
    metrics = listed('{"name":"m%d","value":1}', 1000).decode()
    return entries('{"name":"n%d","metrics":' + metrics + "}", 900)


def report(runs):
    return b'{"worker":1,"attempt":1,"runs":' + runs + b"}"


TINY = '{"name":"a"}'
ACCEPTED = {
    "100,000 results": lambda: large_run(indent=None),
    "the same, indented by 4": lambda: large_run(indent=4),
}
REFUSED = {
    "body of 129 MiB": lambda: b" " * 129 * MIB,
    "gzip bomb of 20 GiB": lambda: gzip.compress(b" " * MIB) * 20_000,
    "gzip bomb in a gzip": lambda: gzip.compress(gzip.compress(b"0" * MIB) * 20_000),
    "9 million tiny entries": lambda: entries(TINY, 9_000_000),
    "990,000 tiny entries": lambda: entries(TINY, 990_000),
    "the same over 5 runs, with a NaN": lambda: listed(
        entries('{"name":"a","wall_time":NaN}', 190_000).decode(), 5
    ),
    "400,000 runs": lambda: listed('{"entries":[]}', 400_000),
    "40 million empty lists": lambda: listed("[]", 40_000_000),
    "nested 900,000 deep": lambda: b"[" * 900_000,
    "60 million samples": lambda: listed("1", 60_000_000, '{"entries":[{"samples":[', "]}]}"),
    "4.9 million samples": lambda: listed(
        "1.5", 4_900_000, '{"entries":[{"name":"a","samples":[', "]}]}"
    ),
    "4.9 million keys": lambda: listed('"k%d":1', 4_900_000, '{"entries":[],"system":{', "}}"),
    "190,000 pooled repeats": lambda: entries(
        listed("1.5", 20, '{"name":"a","samples":[', "]}").decode(), 190_000
    ),
    "900,000 series": many_results,
    "long params times many metrics": amplified,
    "text of 127 MiB with an emoji": lambda: b"a" * 127 * MIB + "🚀".encode(),
    "CSV of 3 million rows": lambda: lines("n%d,1,s\n", 3_000_000, "name,value,unit\n"),
    "CSV of 1.9 million rows": lambda: lines("n%d,1,s\n", 1_900_000, "name,value,unit\n"),
    "CSV row of 30 million cells": lambda: b"name,value,unit\na,1,s\n" + b"1," * 30_000_000,
    "Go log of 1.9 million cases": lambda: lines("BenchmarkA%d 1 1 ns/op\n", 1_900_000),
    "Go log of 6 million units": lambda: lines(
        "BenchmarkA%d 1" + "".join(f" 1 u{n}" for n in range(1000)) + "\n", 6_000, "goos: linux\n"
    ),
    "cargo log of a million cases": lambda: lines(
        "test a%d ... bench: 1 ns/iter (+/- 0)\n", 1_000_000
    ),
    "hyperfine, 490,000 commands": lambda: listed(
        '{"command":"c%d","mean":1,"times":[1]}', 490_000, '{"results":[', "]}"
    ),
    "a list of 990,000 values": lambda: listed('{"name":"n%d","value":1,"unit":"s"}', 990_000),
    "protobuf of 3 million entries": lambda: b"\x0a\x03\x0a\x01a" * 3_000_000,
    "protobuf of 12 million entries": lambda: b"\x0a\x03\x0a\x01a" * 12_000_000,
}
ELSEWHERE = {
    "job report, 9 million entries": (
        "jobs/1/report/",
        lambda: report(b"[" + entries(TINY, 9_000_000) + b"]"),
    ),
    "job report, 950,000 entries": (
        "jobs/1/report/",
        lambda: report(listed(entries(TINY, 190_000).decode(), 5)),
    ),
    "a rule of 100 MiB": ("rules/", lambda: listed("[]", 35_000_000)),
    "a sign-in form of 100 MiB": ("/sign-in/", lambda: b"username=" + b"a" * 100 * MIB),
}


def measure(service, api, path, body, cap):
    master = service.start("web", "serve", "web", f"--bind={HOST}:{service.port}", "--processes=1")
    service.wait_for_web()
    (worker,) = psutil.Process(master.pid).children()
    worker.rlimit(resource.RLIMIT_DATA, (cap * MIB, cap * MIB))
    start = sum(worker.cpu_times()[:2])
    response = api.post(service.url + path if path.startswith("/") else path, content=body)
    seconds = sum(worker.cpu_times()[:2]) - start
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1])
    service.kill("web")
    return response, seconds, peak / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--servers", action="store_true", help="On PostgreSQL, not SQLite.")
    parser.add_argument("--cap", type=int, default=1024, help="In MiB.")
    parser.add_argument("names", nargs="*", help="Only the bodies with one of these in their name.")
    options = parser.parse_args()
    cases = {name: ("runs/", make) for name, make in (ACCEPTED | REFUSED).items()} | ELSEWHERE
    wrong = 0
    with contextlib.ExitStack() as stack:
        urls = {"DATABASE_URL": stack.enter_context(Postgres()).url()} if options.servers else {}
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        service = stack.enter_context(Service(folder, **urls))
        service.run("manage", "first_start")
        api = service.api("torch", service.run("manage", "create_token", "torch", "--scope=admin"))
        print(f"{'body':34} {'MiB':>5} status CPU s peak MiB")
        for name, (path, make) in cases.items():
            if options.names and not any(part in name for part in options.names):
                continue
            body = make()
            response, seconds, peak = measure(service, api, path, body, options.cap)
            status = response.status_code
            wrong += status not in ((201,) if name in ACCEPTED else (400, 413))
            figures = f"{len(body) / MIB:5.0f} {status:6} {seconds:5.1f} {peak:8.0f}"
            print(f"{name:34} {figures}  {response.text[:90]}", flush=True)
    sys.exit(f"{wrong} wrong answers" if wrong else 0)


if __name__ == "__main__":
    main()
