"""What an uploader can say about a file that the file does not say itself."""

from dataclasses import dataclass

from perfdb.measure import limits
from perfdb.measure.errors import InvalidInput

CHOICES = {
    "file_format": (
        "perfdb",
        "tensorflow",
        "google-benchmark",
        "pytest-benchmark",
        "pyperf",
        "asv",
        "hyperfine",
        "go",
        "cargo-bench",
        "jmh",
        "pytorch-v3",
        "github-action-benchmark",
        "bencher-bmf",
        "torch-benchmark",
        "torchbench",
        "inductor",
        "vllm",
        "catch2",
        "benchmarkdotnet",
        "vitest",
        "benchmark-js",
        "julia",
        "k6",
        "lnt",
        "csv",
    ),
    "better": ("lower", "higher"),
    "times": ("per-iteration", "total"),
    "dates": ("day-first", "month-first"),
    "decimal": ("point", "comma"),
}
# One log may hold several of them, so they share a reader.
CARGO_HARNESSES = dict.fromkeys(
    ("criterion", "cargo-criterion", "divan", "iai", "iai-callgrind", "gungraun"), "cargo-bench"
)


@dataclass(frozen=True)
class ReadOptions:
    """Each field is also a query parameter of an upload, and a flag of the commands."""

    file_format: str | None = None
    unit: str | None = None
    better: str | None = None
    times: str | None = None
    dates: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            given = (getattr(self, name) or "").strip().lower().replace("_", "-")
            given = CARGO_HARNESSES.get(given, given) if name == "file_format" else given
            if given and given not in choices:
                raise InvalidInput(f"{given[:60]!r} is not one of {', '.join(choices)}", name)
            object.__setattr__(self, name, given or None)
        if self.unit and (len(self.unit) > limits.LABEL_CHARS or not self.unit.isprintable()):
            raise InvalidInput(f"must be at most {limits.LABEL_CHARS} printable characters", "unit")
