"""Twenty plain Python benchmarks, for `ci_trials.py`. Each does `UNITS` equal units of work."""

UNITS = 20

SET_UP = """
import bisect, collections, copy, heapq, itertools, json, math, random, re, struct, textwrap
from decimal import Decimal
from fractions import Fraction

rng = random.Random(1)
NUMBERS = [rng.randrange(10_000) for _ in range(300)]
WORDS = ["".join(rng.choices("abcdefgh", k=rng.randint(2, 9))) for _ in range(200)]
TEXT = " ".join(WORDS)
RECORDS = [{"id": n, "name": w, "tags": [w, n]} for n, w in zip(NUMBERS[:20], WORDS)]
ENCODED = json.dumps(RECORDS)
MATRIX = [NUMBERS[i : i + 8] for i in range(8)]

class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y
    def norm(self):
        return math.hypot(self.x, self.y)

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def parse(text):
    try:
        return int(text)
    except ValueError:
        return None
"""
WORK = {
    "sort": "sorted(NUMBERS, key=lambda n: -n)",
    "squares": "sum(n * n for n in NUMBERS)",
    "dictionary": "{w: len(w) for w in WORDS}",
    "sets": "set(NUMBERS[:200]) & set(NUMBERS[100:])",
    "count": "collections.Counter(WORDS).most_common(5)",
    "format": "','.join(f'{n:05d}' for n in NUMBERS)",
    "regex": "re.findall(r'a\\w*h', TEXT)",
    "dump": "json.dumps(RECORDS)",
    "load": "json.loads(ENCODED)",
    "deep_copy": "copy.deepcopy(RECORDS)",
    "heap": "heapq.nsmallest(20, NUMBERS)",
    "search": "[bisect.bisect(NUMBERS, n) for n in NUMBERS]",
    "recursion": "fibonacci(13)",
    "objects": "[Point(n, n).norm() for n in NUMBERS]",
    "matrix": "[[sum(a * b for a, b in zip(r, c)) for c in zip(*MATRIX)] for r in MATRIX]",
    "exceptions": "[parse(w) for w in WORDS[:40]]",
    "fractions": "sum(Fraction(1, n) for n in range(1, 25))",
    "decimals": "sum(Decimal(n) / 7 for n in NUMBERS[:100])",
    "wrap": "textwrap.wrap(TEXT, 40)",
    "pack": "b''.join(struct.pack('<I', n) for n in NUMBERS)",
}
TESTS = f"""
import pytest
import library

@pytest.mark.parametrize("name", {list(WORK)})
def test(benchmark, name):
    benchmark(getattr(library, "run_" + name))
"""


def files(slowdowns: dict[str, float]) -> dict[str, str]:
    """The project, with some benchmarks slowed by these fractions."""
    functions = [
        f"def run_{name}():\n"
        f"    for _ in range({round(UNITS * (1 + slowdowns.get(name, 0)))}):\n"
        f"        {work}\n"
        for name, work in WORK.items()
    ]
    return {"library.py": "\n".join([SET_UP, *functions]), "test_library.py": TESTS}
