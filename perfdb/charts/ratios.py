"""A plot of ratios and their intervals, as one strip of inline SVG for each row of a table."""

import math
from collections.abc import Iterable
from typing import NamedTuple

WIDTH, HEIGHT, MARGIN = 220, 22, 8
MAX_RATIOS = (1.02, 1.05, 1.1, 1.25, 1.5, 2.0, 4.0, 10.0)


class RatioAxis(NamedTuple):
    """Logarithmic, from `1 / max_ratio` to `max_ratio`, so half and double are equally far."""

    max_ratio: float

    @classmethod
    def covering(cls, changes: Iterable[float | None]) -> "RatioAxis":
        """Changes are fractions: 0.05 is a ratio of 1.05."""
        ratios = [1 + change for change in changes if change is not None and change > -1]
        widest = max((max(ratio, 1 / ratio) for ratio in ratios), default=1.0)
        return cls(next((end for end in MAX_RATIOS if end >= widest * 1.01), MAX_RATIOS[-1]))

    def x_position(self, change: float) -> float:
        ratio = min(max(1 + change, 1 / self.max_ratio), self.max_ratio)
        return WIDTH / 2 + math.log(ratio, self.max_ratio) * (WIDTH / 2 - MARGIN)

    def scale(self) -> str:
        """The labels that go above the strips."""
        ticks = [
            (0, "start", f"{1 / self.max_ratio:.2f}×"),
            (WIDTH / 2, "middle", "1×"),
            (WIDTH, "end", f"{self.max_ratio:g}×"),
        ]
        return _svg(*(f'<text x="{x}" y="15" text-anchor="{a}">{t}</text>' for x, a, t in ticks))

    def strip(self, change: float | None, low: float | None, high: float | None) -> str:
        """A dot on its interval, or an arrowhead where the ratio lies beyond the axis."""
        middle = HEIGHT / 2
        shapes = [
            f'<path class="axis" d="M{MARGIN},{middle}H{WIDTH - MARGIN}M{WIDTH / 2},0V{HEIGHT}"/>'
        ]
        if low is not None and high is not None:
            left, right = self.x_position(low), self.x_position(high)
            shapes.append(f'<path class="interval" d="M{left:.1f},{middle}H{right:.1f}"/>')
        if change is not None and 1 / self.max_ratio <= 1 + change <= self.max_ratio:
            shapes.append(f'<circle cx="{self.x_position(change):.1f}" cy="{middle}" r="3.5"/>')
        elif change is not None:
            x, tip = self.x_position(change), math.copysign(MARGIN, change)
            shapes.append(f'<path class="beyond" d="M{x:.1f},{middle - 5}v10l{tip},-5z"/>')
        return _svg(*shapes)


def _svg(*shapes: str) -> str:
    return (
        f'<svg class="ratio" viewBox="0 0 {WIDTH} {HEIGHT}" aria-hidden="true">'
        f"{''.join(shapes)}</svg>"
    )
