"""Feeds every reader damaged and inflated files, under a cap on time and memory.

    python -m benchmarks.fuzz_readers FOLDER [--rounds 200]

FOLDER holds sample files, such as tests/formats/samples. It exits with 1 if a reader raises
anything but a refusal, or passes a cap.
"""

import argparse
import random
import resource
import signal
import sys
import time
from pathlib import Path

from perfdb.formats import read_bytes
from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import flatten

MAX_CPU_SECONDS, MAX_BYTES = 10, 2 << 30
INFLATED_BYTES = 500_000
PIECES = [b"", b" ", b"\n", b"\t", b"|", b"-", b"0", b".", b",", b'"', b"(", b"[", b"1e999", b"nan"]


def damaged(data, chance):
    lines = data.splitlines(keepends=True)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(lines))
        line, start = lines[at], chance.randint(0, len(lines[at]))
        cut = line[:start] + chance.choice(PIECES) + line[start + chance.choice([0, 1, 5, 99]) :]
        lines[at] = chance.choice([cut, cut, b"", chance.choice(lines) + line])
    return b"".join(lines)


def inflated(data, chance):
    """With one stretch repeated, which is what makes a pattern or a loop quadratic."""
    start = chance.randrange(len(data))
    piece = data[start : start + chance.choice([1, 2, 10, 80, 400])]
    return data[:start] + piece * (INFLATED_BYTES // len(piece)) + data[start:]


def out_of_time(*_):
    raise TimeoutError(f"more than {MAX_CPU_SECONDS} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    signal.signal(signal.SIGPROF, out_of_time)
    faults, seconds = 0, []
    for path in sorted(options.folder.glob("*/*")):
        for seed in range(options.rounds):
            change = damaged if seed % 40 else inflated
            data = change(path.read_bytes(), random.Random(f"{path.name} {seed}"))
            began = time.process_time()
            signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
            try:
                for run in read_bytes(data):
                    flatten(run)
            except InvalidInput:
                pass
            except Exception as error:
                faults += 1
                print(f"{path}, round {seed}: {error!r:.200}", flush=True)
            signal.setitimer(signal.ITIMER_PROF, 0)
            seconds.append(time.process_time() - began)
    print(f"{len(seconds):,} files, {faults} faults; the slowest took {max(seconds):.1f} s.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
