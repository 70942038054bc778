"""A plot of ratios and their intervals, as one strip of inline SVG for each row of a table."""

import math
from collections.abc import Iterable
from typing import NamedTuple

WIDTH, HEIGHT, MARGIN = 220, 22, 8
REACHES = (1.02, 1.05, 1.1, 1.25, 1.5, 2.0, 4.0, 10.0)


class RatioAxis(NamedTuple):
    """Logarithmic, from `1 / reach` to `reach`, so that half and double lie equally far out."""

    reach: float

    @classmethod
    def covering(cls, changes: Iterable[float | None]) -> "RatioAxis":
        """Changes are fractions: 0.05 is a ratio of 1.05."""
        ratios = [1 + change for change in changes if change is not None and change > -1]
        widest = max((max(ratio, 1 / ratio) for ratio in ratios), default=1.0)
        return cls(next((reach for reach in REACHES if reach >= widest * 1.01), REACHES[-1]))

    def place(self, change: float) -> float:
        ratio = min(max(1 + change, 1 / self.reach), self.reach)
        return WIDTH / 2 + math.log(ratio, self.reach) * (WIDTH / 2 - MARGIN)

    def scale(self) -> str:
        """The labels that go above the strips."""
        ticks = [
            (0, "start", f"{1 / self.reach:.2f}×"),
            (WIDTH / 2, "middle", "1×"),
            (WIDTH, "end", f"{self.reach:g}×"),
        ]
        return _svg(*(f'<text x="{x}" y="15" text-anchor="{a}">{t}</text>' for x, a, t in ticks))

    def strip(self, change: float | None, low: float | None, high: float | None) -> str:
        """A dot on its interval, or an arrowhead where the ratio lies beyond the axis."""
        middle = HEIGHT / 2
        shapes = [
            f'<path class="axis" d="M{MARGIN},{middle}H{WIDTH - MARGIN}M{WIDTH / 2},0V{HEIGHT}"/>'
        ]
        if low is not None and high is not None:
            left, right = self.place(low), self.place(high)
            shapes.append(f'<path class="interval" d="M{left:.1f},{middle}H{right:.1f}"/>')
        if change is not None and 1 / self.reach <= 1 + change <= self.reach:
            shapes.append(f'<circle cx="{self.place(change):.1f}" cy="{middle}" r="3.5"/>')
        elif change is not None:
            x, tip = self.place(change), math.copysign(MARGIN, change)
            shapes.append(f'<path class="beyond" d="M{x:.1f},{middle - 5}v10l{tip},-5z"/>')
        return _svg(*shapes)


def _svg(*shapes: str) -> str:
    return (
        f'<svg class="ratio" viewBox="0 0 {WIDTH} {HEIGHT}" aria-hidden="true">'
        f"{''.join(shapes)}</svg>"
    )
