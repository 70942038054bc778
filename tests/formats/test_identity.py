"""A result's identity and value never depend on what else is in its file."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfdb.formats import ReadOptions, read_bytes
from perfdb.measure.measurements import flatten

RULE, DOTS = "-" * 79, "." * 79
CARGO = "     Running benches/{g}.rs (target/release/deps/{g}-4985c9d4a6319de9)\n"
GO_EVENT = '{{"Action": "output", "Package": "{g}", "Output": "TEXT\\n"}}\n'
CATCH2 = (
    f"{RULE}\n{{g}}\n{RULE}\nbench.cpp:4\n{DOTS}\n\n"
    "benchmark name                       samples       iterations    est run time\n"
    "                                     mean          low mean      high mean\n"
    f"                                     std dev       low std dev   high std dev\n{RULE}\n"
)
# Each layout is the file's head, a group's head and foot, a benchmark's row, and the file's foot.
# `g` is the group, `n` the name and `v` the value. Names repeat across groups.
LAYOUTS = {
    "go": ("", "pkg: example.com/{g}\n", "PASS\n", "Benchmark{n}-8\t100\t{v} ns/op\n", ""),
    "libtest": ("", CARGO, "\n", "test {n} ... bench: {v} ns/iter (+/- 1)\n", ""),
    "criterion": ("", CARGO, "\n", "{n}    time:   [1 ns {v} ns 999 ns]\n", ""),
    "criterion raw.csv": (
        "group,function,value,throughput_num,throughput_type,sample_measured_value,unit,"
        "iteration_count\n",
        *("", "", "{g},{n},,,,{v},ns,1\n", ""),
    ),
    "divan": (
        "",
        CARGO + "{g:10}fastest │ slowest │ median │ mean   │ samples │ iters\n",
        *("\n", "├─ {n:7}1 ns    │ 999 ns  │ {v} ns │ 5 ns   │ 100     │ 100\n", ""),
    ),
    "iai": ("", CARGO, "", "{n}\n  Instructions: {v:>15}\n  L1 Accesses: {v:>16}\n\n", ""),
    "gungraun": ("", CARGO, "", "{g}::all::{n}\n  Instructions: {v:>20}|N/A    (*********)\n", ""),
    "google-benchmark": (
        f"Running ./bench\n{RULE}\nBenchmark       Time             CPU   Iterations\n{RULE}\n",
        *("", "", "BM_{g}/{n}     {v} ns     {v} ns     1000\n", ""),
    ),
    "google-benchmark CSV": (
        "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,"
        "error_occurred,error_message\n",
        *("", "", '"BM_{g}/{n}",10,{v},{v},ns,,,,,\n', ""),
    ),
    "catch2": (
        "bench is a Catch2 v3.5.0 host application.\n\n",
        *(CATCH2, ""),
        "{n:40}      100             1    1.5 ms\n"
        f"{'':40}   {{v}} ns        1 ns    999 ns\n{'':40}     1 ns        1 ns      1 ns\n\n",
        "",
    ),
    "catch2 XML": (
        '<Catch2TestRun name="bench">\n',
        *('<TestCase name="{g}">\n', "</TestCase>\n"),
        '<BenchmarkResults name="{n}" samples="9" iterations="1"><mean value="{v}"/>'
        "</BenchmarkResults>\n",
        "</Catch2TestRun>\n",
    ),
    "benchmarkdotnet": (
        "| Method | Kind | Mean | Error |\n|------- |----- |-----:|------:|\n",
        *("", "", "| {n} | {g} | {v} ns | 1 ns |\n", ""),
    ),
    "vitest": (
        "",
        " ✓ a.bench.js > {g} 6ms\n"
        "     name   hz  min  max  mean  p75  p99  p995  p999  rme  samples\n",
        *("\n", "   · {n}  {v}.00  0.1  0.9  0.5  0.6  0.7  0.8  0.9  ±1.00%  500\n", ""),
    ),
    "benchmark.js": ("", "", "", "{g}#{n} x {v} ops/sec ±1.00% (90 runs sampled)\n", ""),
    "jmh": (
        "Benchmark        Mode  Cnt    Score    Error   Units\n",
        *("", "", "{g}.{n}   avgt    3   {v}.000 ±  1.000   ns/op\n", ""),
    ),
    "k6": (
        "    iteration_duration...: avg=1ms min=1ms med=1ms max=1ms\n",
        *("", "", "    {g}_{n}......: avg={v}ms min=1ms med={v}ms max=999ms\n", ""),
    ),
    "hyperfine": (
        *("", "", ""),
        "Benchmark 1: {g} {n}\n"
        "  Time (mean ± \u03c3):  {v}.0 ms ±   1.0 ms    [User: 1 ms, System: 1 ms]\n"
        "  Range (min … max):    1.0 ms …  999.0 ms    5 runs\n\n",
        "",
    ),
    "hyperfine CSV": (
        "command,mean,stddev,median,user,system,min,max\n",
        *("", "", "{g} {n},{v},1,{v},1,1,1,999\n", ""),
    ),
    "pytest-benchmark": (
        "",
        f"---- benchmark '{{g}}': 2 tests ----\nName (time in us)    Min    Median\n{RULE}\n",
        *(f"{RULE}\n\n", "test_{n}    1.0000 (1.0)    {v}.0000 (1.0)\n", ""),
    ),
    "pyperf": ("", "", "", "{g}_{n}: Mean +- std dev: {v} ns +- 1 ns\n", ""),
    "torch measurements": (
        *("", "", ""),
        "<torch.utils.benchmark.utils.common.Measurement object at 0x7fdde8edc890>\n{g}: {n}\n"
        "  {v}.00 us\n  1 measurement, 100 runs , 1 thread\n",
        "",
    ),
    "torch table": (
        "",
        "[------ {g} ------]\n             |  time\n1 threads: ----------\n",
        *("\nTimes are in microseconds (us).\n\n", "      {n:5}  |  {v}\n", ""),
    ),
    "inductor": ("dev,name,batch_size,speedup\n", "", "", "cuda,{g}_{n},8,{v}\n", ""),
    "vllm": (
        *("", "", ""),
        "Namespace(model='{g}/{n}')\n==== Serving Benchmark Result ====\n".replace("====", "=" * 12)
        + "Median TTFT (ms):    {v}.00\n"
        + f"{'=' * 50}\n",
        "",
    ),
    "csv": ("name,device,value,unit\n", "", "", "{n},{g},{v},ms\n", ""),
    "csv with a column of its own": ("name,codec,time (ms)\n", "", "", "{n},{g},{v}\n", ""),
    "tensorflow": ("", "", "", 'entry {{ name: "{g}.{n}" wall_time: {v} }}\n', ""),
    "go events": (
        *("", GO_EVENT.replace("TEXT", "pkg: {g}"), ""),
        *(GO_EVENT.replace("TEXT", r"Benchmark{n}-8\t9\t{v} ns/op"), ""),
    ),
}
benchmarks = st.dictionaries(
    st.tuples(st.sampled_from(["json", "yaml", "toml"]), st.sampled_from(["Load", "Dump", "Sort"])),
    st.integers(100, 998),
    min_size=2,
)


def results(layout, chosen):
    head, group_head, group_foot, row, foot = LAYOUTS[layout]
    text = head
    for group in dict.fromkeys(group for (group, _), _ in chosen):
        rows = [row.format(g=g, n=n, v=value) for (g, n), value in chosen if g == group]
        text += group_head.format(g=group) + "".join(rows) + group_foot
    return {
        (run.suite, each.name, repr(each.params), each.metric, each.unit, each.better): each.value
        for run in read_bytes((text + foot).encode(), ReadOptions())
        for each in flatten(run).measurements
    }


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(values=benchmarks, random=st.randoms(use_true_random=True))
def test_other_benchmarks_change_no_result(layout, values, random):
    chosen = random.sample(list(values.items()), len(values))
    together = results(layout, chosen)
    alone = [results(layout, [each]) for each in chosen]
    assert len({frozenset(each) for each in alone}) == len(chosen)
    assert together == {key: value for each in alone for key, value in each.items()}
