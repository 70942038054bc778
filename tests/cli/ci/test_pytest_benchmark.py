"""pytest-benchmark's tests, which the two sides run in step."""

import itertools

import pytest

from tests.support.cost_projects import pull_request

PYTEST = ("--", "pytest", "-p", "pytest_benchmark.plugin", "--benchmark-json", "{output}")
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
# The suite's own clock advances by the code's cost, which makes the times exact.
EXACT = """
    import pytest, shop

    class Clock:
        now = 0.0

    def timer():
        Clock.now += 1e-9
        return Clock.now

    def work(name):
        Clock.now += shop.COSTS[name]

    @pytest.mark.benchmark(timer=timer)
    @pytest.mark.parametrize("name", shop.COSTS)
    def test(benchmark, name):
        benchmark(work, name)
"""


def test_a_slower_and_a_failing_benchmark_are_named(repo, ci):
    old = {"test_shop.py": EXACT, "shop.py": "COSTS = dict(a=1, b=1, c=1)"}
    pull_request(repo, old, {"shop.py": "COSTS = dict(a=1, b=2, c=None, d=1)"})
    done = ci("--budget", "0", *PYTEST, code=1, **QUICK)
    assert done.rows["test_shop.py::test[a]"]["verdict"] == "same"
    assert done.rows["test_shop.py::test[b]"]["ratio"] == pytest.approx(2)
    (failed,), (new,) = done.answer["failed"], done.answer["new"]
    assert failed["name"] == "test_shop.py::test[c]" and "TypeError" in failed["error"]
    assert failed["newly"] and new["name"] == "test_shop.py::test[d]"


def test_the_sides_take_turns_and_other_tests_run_only_once(repo, ci, tmp_path):
    tests = f"""
        import shop, time

        def note(text):
            with open("{tmp_path}/calls", "a") as calls:
                calls.write(text + " ")

        def test_plain():
            note("plain")

        def test_timed(benchmark):
            assert benchmark(lambda: note(shop.SIDE) or time.sleep(0.005) or 7) == 7
    """
    pull_request(
        repo, {"test_shop.py": tests, "shop.py": "SIDE = 'old'"}, {"shop.py": "SIDE = 'new'"}
    )
    done = ci("--budget", "0", *PYTEST, code=None, **QUICK)
    calls = (tmp_path / "calls").read_text().split()
    assert done.rows["test_shop.py::test_timed"]["ratio"] > 0 and calls.count("plain") == 2
    # Five rounds of whole invocations would change sides at most ten times.
    assert len(list(itertools.groupby(calls))) > 20


def test_sessions_that_cannot_exist_at_once_run_one_after_the_other(repo, ci, tmp_path):
    conftest = f"""
        import fcntl, pytest

        @pytest.fixture(scope="session", autouse=True)
        def database():
            with open("{tmp_path}/lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield
    """
    old = {"conftest.py": conftest, "test_shop.py": EXACT, "shop.py": "COSTS = dict(a=1, b=1)"}
    pull_request(repo, old, {"README": ""})
    answer = ci("--budget", "0", *PYTEST, code=0, **QUICK).answer
    assert answer["failed"] == [] and len(answer["rows"]) == 2
