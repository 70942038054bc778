"""A planted slow function leads the explanation, and is the widest red frame."""

import json
import re

import pytest

from tests.support.cost_projects import SHELL_SUITE, pull_request
from tests.support.profiles import red_frames

PYTEST = ("--", "pytest", "-p", "pytest_benchmark.plugin", "--benchmark-json", "{output}")
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
SHOP = """{header}
def spin(count):
    total = 0
    for number in range(count):
        total += number


class Cart:
    def discount(self):
        return sum([number * number for number in range({count})])


def checkout():
    spin(20_000)
    Cart().discount()
"""
OLD = {"shop.py": SHOP.format(header="", count=1_000)}
NEW = {"shop.py": SHOP.format(header="# Every line moves.\n\n", count=60_000)}
# The verdict comes from the script's own figure, so it need only work while it is sampled.
SCRIPT = """
    import json, os, time, shop

    {loop}
        if "PERFDB_PROFILER" not in os.environ:
            break
        shop.checkout()
    cost = 4 if "moves" in open("shop.py").read() else 1
    print(json.dumps({{"entries": [{{"name": "checkout", "wall_time": cost}}]}}))
"""
LOOPS = {
    "fixed work": "for _ in range(200):",
    "fixed time": "end = time.monotonic() + 0.6\n    while time.monotonic() < end:",
}


def assert_planted_is_first(profile, graph):
    first, line = profile["functions"][0], profile["lines"][0]
    assert (first["function"], first["source"]) == ("Cart.discount", "shop.py")
    assert line["source"] == "shop.py:12" and "range(60000)" in line["code"]
    assert red_frames(graph.read_text())[0] == "Cart.discount"
    assert not re.search(r'"/|pluggy|runpy|perfdb', json.dumps(profile))


@pytest.mark.parametrize(
    "call", ["benchmark(shop.checkout)", "benchmark.pedantic(shop.checkout, rounds=200)"]
)
def test_a_pytest_benchmark_is_profiled_alone(repo, ci, tmp_path, call):
    tests = f"""
        import shop

        def test_checkout(benchmark):
            {call}

        def test_other(benchmark):
            benchmark.pedantic(shop.spin, (10,))
    """
    pull_request(repo, OLD | {"test_shop.py": tests}, NEW)
    graph, summary = tmp_path / "flame.svg", tmp_path / "summary.md"
    flags = ["--budget=0", "--case=*checkout", "--flame-graph", graph, "--markdown", summary]
    profile = ci(*flags, *PYTEST, code=1, **QUICK).answer["profile"]
    assert_planted_is_first(profile, graph)
    assert profile["name"] == "test_shop.py::test_checkout" and profile["seconds"]
    assert ("checkout", 0) in [(frame["function"], frame["depth"]) for frame in profile["frames"]]
    assert "--: |\n| `Cart.discount` | `shop.py` |" in summary.read_text()


@pytest.mark.parametrize("loop", LOOPS)
def test_a_plain_script_is_profiled(repo, ci, tmp_path, loop):
    pull_request(repo, OLD | {"bench.py": SCRIPT.format(loop=LOOPS[loop])}, NEW)
    graph = tmp_path / "flame.svg"
    done = ci("--budget=0", "--flame-graph", graph, "--", "python", "bench.py", code=1)
    assert_planted_is_first(done.answer["profile"], graph)


def test_a_harness_case_is_profiled_by_ab(repo, ci, tmp_path):
    cases = (
        "import shop\nfrom perfdb.harness import case\n\n@case\ndef pay():\n return shop.checkout"
    )
    suite = {"perfdb.toml": '[suites.shop]\nmodule = "cases"', "cases.py": cases}
    pull_request(repo, OLD | suite, NEW)
    graph = tmp_path / "flame.svg"
    flags = [".", "HEAD~", "HEAD", "--metric=wall_time", "--flame-graph", graph]
    printed = ci(*flags, subcommand="ab", as_json=False, code=0).stdout
    first = printed.partition("Where the time went in pay")[2].splitlines()[5]
    assert first.split()[:2] == ["Cart.discount", "shop.py"] and "shop.py:12" in printed
    assert red_frames(graph.read_text())[0] == "Cart.discount"


def test_any_profiler_can_write_folded_stacks(repo, ci, tmp_path):
    stacks = "main;parse;lex 4000\nmain;parse;<b>\x1b[2J|intern {}\nmain;[/opt/own/libz.so] 1000\n"
    old = SHELL_SUITE | {"cost": "1", "stacks": stacks.format(1000)}
    pull_request(repo, old, {"cost": "2", "stacks": stacks.format(7000)})
    graph, command = tmp_path / "flame.svg", ("--", "sh", "bench.sh")
    flags = ["--budget=0", "--profile", "cp stacks {output}", "--flame-graph", graph]
    profile = ci(*flags, *command, code=1).answer["profile"]
    (grown,) = profile["functions"]
    assert (grown["old"], grown["new"]) == pytest.approx((1 / 6, 7 / 6), abs=1e-5)
    assert red_frames(graph.read_text()) == [grown["function"]] == ["<b>|intern"]
    assert "[libz.so]" in graph.read_text() and "/opt" not in graph.read_text()


@pytest.mark.parametrize(
    ("key", "note"),
    [
        ("", "starts no Python"),
        ('profile = "exit 3"', "command failed at the"),
        ('profile = "echo main > {output}"', "line 1: expected frames"),
        ('profile = "true {output}"', "wrote no file"),
        ('profile = "sleep 100"', "took too long"),
    ],
)
def test_without_a_profile_the_verdict_stands_and_one_sentence_says_why(repo, ci, key, note):
    config = {"perfdb.toml": f"{SHELL_SUITE['perfdb.toml']}\n{key}"}
    pull_request(repo, SHELL_SUITE | config | {"cost": "1"}, {"cost": "2"})
    budget = 0.2 if "sleep" in key else 20
    done = ci("--budget=0", f"--profile-budget={budget}", "--flame-graph=flame.svg", code=1)
    assert note in done.answer["profile"]["note"]
    assert "flame.svg is not written" in done.stderr and not (repo.path / "flame.svg").exists()


def test_profiling_can_be_turned_off(repo, ci, tmp_path):
    pull_request(repo, SHELL_SUITE | {"cost": "1"}, {"cost": "2"})
    flags = ["--budget=0", "--profile-budget=0", f"--profile=touch {tmp_path}/profiled"]
    assert ci(*flags, "--", "sh", "bench.sh", code=1).answer["profile"] is None
    assert not (tmp_path / "profiled").exists()
