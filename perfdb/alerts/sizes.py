"""How large a change is, in a form that compares across series and directions."""

import math

from django.db.models import Case, Expression, F, Q, When
from django.db.models.functions import Abs, Ln

from perfdb.alerts.models import Change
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
