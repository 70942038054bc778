"""The size of a change, comparable across series and directions, and an alert's size and rank."""

import math
from collections.abc import Sequence

from django.db.models import Case, Expression, F, Q, When
from django.db.models.functions import Abs, Ln

from perfdb.alerts.models import Alert, Change
from perfdb.measure.display import relative_change, size_ratio

# A failure, a broken limit and a rise from zero have no ratio. They count as a doubling.
DEFAULT_RATIO = 2.0
# Keeps a rank finite. A fall to zero, or past it, counts as this.
MAX_RATIO = 1000.0


def change_ratio(change: Change) -> float:
    """How many times worse or better: 2 for a doubled time, and 2 for a halved throughput."""
    if change.kind not in Change.SHIFTS or not change.before or change.after is None:
        return DEFAULT_RATIO
    return min(size_ratio(change.before, change.after), MAX_RATIO)


def log_ratio_in_sql() -> Expression:
    """Orders a query as `change_ratio` does. A difference of logarithms cannot overflow."""
    same_sign = Q(before__gt=0, after__gt=0) | Q(before__lt=0, after__lt=0)
    return Case(
        When(~Q(kind__in=Change.SHIFTS) | Q(before=0), then=math.log(DEFAULT_RATIO)),
        When(same_sign, then=Abs(Ln(Abs(F("after"))) - Ln(Abs(F("before"))))),
        default=math.log(MAX_RATIO),
    )


def as_fraction(change: Change, level: float | None) -> float | None:
    """How far `level` is from where the change began, as a fraction of that, if there is one.

    It is positive in the change's own direction.
    """
    if change.kind not in Change.SHIFTS or change.before is None or level is None:
        return None
    fraction = relative_change(change.before, level)
    return fraction if change.rising or not fraction else -fraction


def set_size_and_rank(alert: Alert, regressions: Sequence[Change]) -> None:
    ongoing = [change for change in regressions if not change.recovered]
    worst = max(ongoing or regressions, key=lambda c: (c.kind in Change.SHIFTS, change_ratio(c)))
    alert.worst, alert.size = worst, as_fraction(worst, worst.after) or DEFAULT_RATIO - 1
    alert.breadth = len({change.series_id for change in regressions})
    alert.recovered = alert.breadth - len({change.series_id for change in ongoing})
    # Both grow slowly, so that neither one wild series nor a thousand faint ones tops the list.
    alert.rank = math.log1p(100 * (change_ratio(worst) - 1)) * (1 + math.log10(alert.breadth))
