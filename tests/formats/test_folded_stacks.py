import gzip

import pytest

from perfdb.formats import folded_stacks
from perfdb.formats.folded_stacks import Frame, read_folded
from perfdb.measure.errors import InvalidInput, TooLarge


@pytest.fixture
def read(tmp_path):
    def run(data):
        (tmp_path / "stacks").write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_folded(tmp_path / "stacks")

    return run


@pytest.mark.parametrize(
    ("written", "frame"),
    [
        ("Cart.add (/a (copy)/my shop.py:12)", Frame("Cart.add", "/a (copy)/my shop.py", 12)),
        ("<module> (bench.py)", Frame("<module>", "bench.py")),
        ("_run (<frozen runpy>:88)", Frame("_run", "<frozen runpy>", 88)),
        ('process 4711:"python bench.py"', Frame("process")),
        ("thread (0x7F3A2C): MainThread", Frame("thread: MainThread")),
        ("block in add - lib/cart.rb:7", Frame("block in add", "lib/cart.rb", 7)),
        ("shop::add:cart.cc:31", Frame("shop::add", "cart.cc", 31)),
        ("std::map<int, int>::at (inlined)", Frame("std::map<int, int>::at (inlined)")),
        ("clear_page_erms_[k]", Frame("clear_page_erms")),
        ("parse+0x1f", Frame("parse")),
        ("0x7f3a2c001b40", Frame("[unknown]")),
        ("shop::add::h0123456789abcdef", Frame("shop::add")),
        ("java/util/HashMap.put_[j]", Frame("java/util/HashMap.put")),
        ("Shop$$Lambda$14/0x0000000800c01234.run", Frame("Shop$$Lambda.run")),
        ("[pool-1 worker tid=4711]", Frame("[pool-1 worker]")),
    ],
)
def test_a_frame_loses_what_differs_from_run_to_run(read, written, frame):
    assert read(f"main;{written} 3\n") == {(Frame("main"), frame): 3}


@pytest.mark.parametrize(
    "data",
    [
        "\ufeffa;b 1\r\n\r\na;b 2\r\na 4",
        "# a comment\na;b\t3.0\n 7\na;c 0\na; 4e0 \n",
        "a;b 3\na 4\n".encode("utf-16"),
        gzip.compress(b"a;b 3\na 4\n"),
    ],
)
def test_the_ways_of_saving_a_file_do_not_matter(read, data):
    assert read(data) == {(Frame("a"), Frame("b")): 3, (Frame("a"),): 4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a 1\na;b\n", "line 2"),
        ("a -1\n", "line 1"),
        ("a nan\n", "line 1"),
        ("a 1,234\n", "line 1"),
        ("a 0\n", "no samples"),
        ("\n", "empty"),
    ],
)
def test_what_is_not_folded_stacks_is_refused(read, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(text)


def test_a_file_past_a_limit_is_refused(read):
    with pytest.raises(TooLarge, match="32 MiB"):
        read(gzip.compress(b" " * folded_stacks.MAX_BYTES + b"a 1"))
    with pytest.raises(TooLarge, match="2,000,000 frames"):
        read("a;" * folded_stacks.MAX_FRAMES + "a 1\n")
