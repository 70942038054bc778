from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from perfdb.charts.history import HistoryChart, Mark, draw


def chart(values, text="name", marks=()):
    return HistoryChart(
        text, text, text, "lower", values, [(v, v) for v in values], [[text]] * len(values), marks
    )


@pytest.mark.parametrize("values", [[], [1.0], [0.0] * 5, [-1.0, 1e100], [1.0, 2.0] * 2000])
def test_any_history_draws(values):
    assert draw(chart(values), "png", log=True).startswith(b"\x89PNG")


@pytest.mark.parametrize("text", ["a$x_$b", "--><script>\x01", "名前" * 250])
def test_names_stay_text(text):
    image = draw(chart([1.0, 2.0], text, [Mark(1, 1.0, 2.0, True, text)]), "svg")
    assert not [node for node in ElementTree.fromstring(image).iter() if "script" in node.tag]


def test_a_change_is_marked():
    plain, marked = (
        draw(chart([1.0, 2.0], marks=m), "svg") for m in ([], [Mark(1, 1, 2, True, "+100%")])
    )
    assert b"+100% worse" in marked and b"worse" not in plain


def test_threads_can_draw_at_once():
    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(lambda _: draw(chart([1.0, 900.0]), "png", log=True), range(4)))
    assert len(set(images)) == 1
