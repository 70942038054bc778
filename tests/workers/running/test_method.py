import pytest

from perfdb.harness.timing import Block
from perfdb.measure.measurements import flatten
from workers.processes.supervisor import Supervisor
from workers.running.case_results import instability
from workers.running.harness_process import CaseSkipped, HarnessProcess, Variant
from workers.running.sampling import PLANS, UNTIMED_CALLS, sample
from workers.subjects.target import RunOptions


class Clock:
    """Stands for a child whose calls take a known time."""

    def __init__(self, seconds, first=0.0):
        self.seconds, self.first, self.made = seconds, first, 0

    def __call__(self, calls):
        wall = calls * self.seconds + (self.first if self.made == 0 else 0)
        self.made += calls
        return Block(calls, wall, wall, 0.0)


def blocks(*walls, queued=0.0):
    return [Block(1, wall, wall, queued) for wall in walls]


@pytest.mark.parametrize("seconds", [1e-8, 3e-6, 1e-3])
@pytest.mark.parametrize("first", [0, 5])
def test_blocks_fill_their_time_even_after_a_slow_first_call(seconds, first):
    plan = PLANS["nightly"]
    taken = sample(Clock(seconds, first), plan)
    assert len(taken) == plan.blocks
    assert all(block.wall == pytest.approx(plan.block, rel=0.1) for block in taken)


def test_a_slow_call_gets_few_samples():
    assert len(sample(Clock(10), PLANS["nightly"])) == PLANS["nightly"].min_blocks


@pytest.mark.parametrize("size", PLANS)
@pytest.mark.parametrize("limit", [20, 33, 100, 1600, 10**6])
@pytest.mark.parametrize("seconds", [1e-8, 1e-4, 1])
def test_max_calls_is_never_passed(size, limit, seconds):
    clock = Clock(seconds)
    assert len(sample(clock, PLANS[size], limit)) >= 3
    assert clock.made + UNTIMED_CALLS <= limit


@pytest.mark.parametrize(
    ("rounds", "words"),
    [
        ([blocks(*[1, 2] * 5)], "middle half"),
        ([blocks(1, 1, 1, 1), blocks(1, 1, 1, 1), blocks(1.5, 1.5)], "3 fresh processes differ"),
        ([blocks(*range(10, 22))], "slower during"),
        ([blocks(*range(22, 10, -1))], "still warming up"),
        ([blocks(*[1] * 9, queued=0.5)], "waited for a core 50%"),
        ([blocks(1, 1)], "too few samples"),
    ],
)
def test_instability_is_put_in_words(rounds, words):
    assert words in " ".join(instability(rounds))


def test_one_outlier_is_no_instability():
    assert instability([blocks(1, 1.01, 0.99, 9, 1, 1.02, 1, 0.98, 1)] * 3) == []


def test_nightly_samples_come_from_fresh_processes_without_torch(measure, tmp_path):
    outcome = measure(
        """
        @case(grid={"shape": [(2, 3)]}, version=2)
        def work(shape):
            assert shape == (2, 3)
            yield Work(lambda: bytes(1 << 20), per=4, amount=1 << 20, unit="B", extras={"a": "b"})
            with open("seen", "a") as seen:
                print(os.getpid(), "torch" in sys.modules, file=seen)
        """,
        size="nightly",
    )
    seen = dict(line.split() for line in (tmp_path / "seen").read_text().splitlines())
    assert list(seen.values()) == ["False"] * 3
    (entry,) = outcome.documents[0].entries
    assert (entry.version, entry.extras["processes"], entry.extras["a"]) == ("2", 3, "b")
    assert entry.params == {"shape": [2, 3], "device": "cpu", "threads": 1, "size": "nightly"}
    results = {each.metric: each for each in flatten(outcome.documents[0]).measurements}
    assert list(results) == ["wall_time", "cpu_time", "throughput", "peak_memory"]
    assert results["throughput"].unit == "B/s"
    assert results["throughput"].samples == pytest.approx([2**20 / 4 / t for t in entry.samples])
    assert results["peak_memory"].value == pytest.approx(2**20, abs=8192)


def test_a_case_that_imports_torch_itself_starts_like_any_other(entries):
    found = entries("""
        def lazy():
            import torch
            drawn = torch.rand(1).item()
            torch.set_num_threads(3)
            torch.set_default_dtype(torch.float64)
            return Work(int, extras={"drawn": drawn})

        first, second = (case(name=name)(lambda: lazy()) for name in ("first", "second"))
    """)
    assert found["first"].extras["drawn"] == found["second"].extras["drawn"]
    assert found["first"].extras["torch_threads"] == 3


def test_a_module_may_turn_autograd_off_for_all_its_cases(entries):
    found = entries("""
        import torch
        torch.set_grad_enabled(False)
        look = case(name="look")(lambda: Work(int, extras={"grad": torch.is_grad_enabled()}))
    """)
    assert found["look"].extras["grad"] is False


def test_more_threads_than_cores_is_skipped(entries):
    found = entries('wide = case(name="wide", grid={"threads": 4096})(lambda: print)')
    assert "cores allowed" in found["wide"].skipped


def test_two_children_can_be_driven_in_turn(write_suite):
    target = write_suite('nap = case(name="nap")(lambda: lambda: time.sleep(0.001))')
    with (
        Supervisor() as supervisor,
        HarnessProcess(target, RunOptions(), supervisor) as old,
        HarnessProcess(target, RunOptions(), supervisor) as new,
    ):
        for child in (old, new):
            child.set_up(old.variants[0])
        assert all(child.time(5).wall >= 0.005 for child in (old, new, new, old))
        with pytest.raises(CaseSkipped, match="no such case"):
            new.set_up(Variant("nap", {"other": 1}))
