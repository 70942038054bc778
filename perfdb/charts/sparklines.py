"""Small charts as inline SVG. They hold no text, and take their colours from the page."""

from collections.abc import Sequence

import numpy as np

WIDTH, HEIGHT, MARGIN = 120, 32, 3
# Without a least range, a series that is flat to within a percent would look wild.
MIN_RANGE = 0.15


def sparkline(values: Sequence[float], step: int | None = None) -> str:
    """With `step`, the values from that place on are set apart, as those after a change."""
    if not len(values):
        return ""
    count = len(values)
    xs = np.linspace(MARGIN, WIDTH - MARGIN, count) if count > 1 else np.array([WIDTH / 2])
    points = [f"{x:.1f},{y:.1f}" for x, y in zip(xs, _heights(values), strict=True)]
    if step is None or not 0 < step < count:
        shapes = f'<polyline points="{" ".join(points)}"/>'
    else:
        edge = (xs[step - 1] + xs[step]) / 2
        shapes = (
            f'<rect x="{edge:.1f}" width="{WIDTH - edge:.1f}" height="{HEIGHT}"/>'
            f'<polyline points="{" ".join(points[:step])}"/>'
            f'<polyline class="after" points="{" ".join(points[step - 1 :])}"/>'
        )
    # A line of no length with round caps stays a round dot however the chart is stretched.
    return (
        f'<svg class="spark" viewBox="0 0 {WIDTH} {HEIGHT}" preserveAspectRatio="none" '
        f'aria-hidden="true">{shapes}<path class="dot" d="M{points[-1]}h0"/></svg>'
    )


def _heights(values: Sequence[float]) -> list[float]:
    # Scaled first, since the range of two huge values can overflow.
    scaled = np.asarray(values, dtype=float) / (max(map(abs, values)) or 1.0)
    middle = (scaled.max() + scaled.min()) / 2
    span = max(float(np.ptp(scaled)), MIN_RANGE)
    return list(HEIGHT / 2 - (scaled - middle) / span * (HEIGHT - 2 * MARGIN))
