from xml.etree import ElementTree

import pytest

from perfdb.charts.ratios import WIDTH, RatioAxis
from perfdb.charts.sparklines import HEIGHT, sparkline


def heights(line):
    return [float(point.split(",")[1]) for point in line.get("points").split()]


@pytest.mark.parametrize("values", [[1.0], [0.0] * 5, [-1e308, 1e308], [-3.0, -2.0], [1e-320, 0]])
def test_a_sparkline_stays_within_its_box(values):
    (line,) = ElementTree.fromstring(sparkline(values)).iter("polyline")
    assert len(heights(line)) == len(values)
    assert all(0 <= height <= HEIGHT for height in heights(line))


def test_a_quiet_series_looks_flat_and_a_step_does_not():
    before, after = ElementTree.fromstring(sparkline([1, 1.001, 2, 2], step=2)).iter("polyline")
    assert heights(after)[-1] < 0.2 * HEIGHT < 0.8 * HEIGHT < heights(before)[0]
    (quiet,) = ElementTree.fromstring(sparkline([1, 1.001])).iter("polyline")
    assert max(heights(quiet)) - min(heights(quiet)) < 1


def test_half_and_double_lie_equally_far_from_no_change():
    axis = RatioAxis.covering([-0.5, 1.0, None])
    assert axis.x_position(0) == WIDTH / 2
    assert axis.x_position(0) - axis.x_position(-0.5) == pytest.approx(
        axis.x_position(1.0) - axis.x_position(0)
    )


@pytest.mark.parametrize("change", [-1.0, -7.0, 1e200])
def test_a_ratio_beyond_the_axis_is_an_arrow_and_not_a_dot(change):
    strip = ElementTree.fromstring(RatioAxis.covering([change]).strip(change, None, None))
    assert [shape.get("class") for shape in strip] == ["axis", "beyond"]
