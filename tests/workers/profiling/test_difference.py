"""Comparing stacks whose counts are given, so that every share is exact."""

import msgspec
import pytest

from perfdb.formats.folded_stacks import read_folded
from perfdb.measure.profiles import MAX_DEPTH, MAX_FRAMES, ProfileDiff
from workers.profiling.difference import Difference, Side, unchanged_scale
from workers.profiling.sources import Sources


@pytest.fixture
def side(tmp_path_factory):
    def make(stacks, source=""):
        root = tmp_path_factory.mktemp("checkout")
        (root / "shop.py").write_text(source)
        (root / "stacks").write_text(stacks.replace("ROOT", str(root)))
        sources = Sources(root)
        return Side(sources.tidy(read_folded(root / "stacks")), sources)

    return make


def growths(difference):
    return {frame.function: frame.growth for frame in difference.frames() if frame.growth}


def test_only_a_functions_own_growth_colours_it(side):
    old = side("main;a;slow 1000\nmain;same 6000\nmain;fast 3000")
    new = side("main;a;slow 4000\nmain;same 3000\nmain;fast 500")
    difference = Difference(old, new, 1.5)
    assert growths(difference) == pytest.approx({"slow": 0.7, "fast": -0.2})
    assert [each.function for each in difference.functions()] == ["slow"]


def test_a_new_wrapper_does_not_colour_what_it_wraps(side):
    old, new = side("main;work 9000"), side("main;wrap;work 9000\nmain;wrap 900")
    assert growths(Difference(old, new, 1.1)) == pytest.approx({"wrap": 0.1})


def test_a_difference_within_the_noise_of_sampling_is_not_listed(side):
    assert not Difference(side("a 50\nb 50"), side("a 56\nb 44"), 1).functions()
    assert Difference(side("a 5000\nb 5000"), side("a 5600\nb 4400"), 1).functions()


def test_the_project_answers_for_its_libraries_and_no_path_is_absolute(side):
    runner = "main (/home/ann/venv/lib/python3.12/site-packages/tool/cli.py:9)"
    stacks = f"""{runner};pay (ROOT/shop.py:1) 1000
        {runner};pay (ROOT/shop.py:2);deepcopy (/home/ann/py/lib/python3.12/copy.py:9) {{}}
        {runner};pay (ROOT/shop.py:1);hook (/home/ann/my tools/hook.py:1);[/home/ann/z.so] 100"""
    source = "total = 1\ncopy.deepcopy(cart)\n"
    difference = Difference(side(stacks.format(900), source), side(stacks.format(2900), source), 2)
    assert [(each.function, each.source) for each in difference.functions()] == [("pay", "shop.py")]
    assert [(each.source, each.code) for each in difference.lines()] == [
        ("shop.py:2", "copy.deepcopy(cart)")
    ]
    assert [(frame.function, frame.source, frame.growth) for frame in difference.frames()] == [
        ("pay", "shop.py", 1),
        ("deepcopy", "copy.py", 1),
        ("hook", "hook.py", 0),
        ("[z.so]", "", 0),
    ]


def test_lines_are_followed_when_they_move_or_are_edited(side):
    old = side("f (shop.py:1) 8000\nf (shop.py:2) 2000", "load(rows)\nsort(rows, 10)\n")
    source = "import os\n\nload(rows)\nlog()\nsort(rows, 30)\n"
    new = side("f (shop.py:3) 8000\nf (shop.py:5) 6000", source)
    (line,) = Difference(old, new, 1.4).lines()
    assert (line.source, line.old, line.new) == ("shop.py:5", 0.2, 0.6)


@pytest.mark.parametrize(
    ("old", "new", "scale"),
    [
        ("setup 8000\ncase 2000", "setup 8000\ncase 4000", 1.2),
        ("same 5000\nslow 5000", "same 2500\nslow 7500", 2),
        ("slow 5000", "slow 5000", None),
        ("other 9000\nrenamed 1000", "other 9000\nslow 2000", 1.1),
    ],
    ids=["fixed work", "fixed time", "one function", "renamed"],
)
def test_the_scale_comes_from_what_did_not_grow(side, old, new, scale):
    assert unchanged_scale(side(old), side(new)) == pytest.approx(scale)


def test_the_record_of_a_huge_profile_is_within_its_bounds(side):
    deep = ";".join(f"f{n}" for n in range(500))
    wide = "".join(f"{'x' * 900}{n};a;b;c {1 + n % 2}\n" for n in range(300))
    difference = Difference(side("main 9000"), side(f"{wide}{deep} 100"), 2)
    profile = ProfileDiff("a", {}, "m", None, difference.functions(), [], difference.frames())
    assert msgspec.convert(msgspec.to_builtins(profile), ProfileDiff) == profile
    assert len(profile.frames) == MAX_FRAMES
    assert ("f499", MAX_DEPTH - 1) in [(each.function, each.depth) for each in profile.frames]
