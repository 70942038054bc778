"""Ratios and lengths of time, as reports and comparisons show them."""

from django import template

from perfdb.alerts.report_records import describe_ratio
from perfdb.measure.comparison import Row
from perfdb.measure.display import format_value, size_ratio
from perfdb.web.templatetags.pages import NO_VALUE

register = template.Library()
LONG_TIMES = [(3_600, "h"), (60, "min")]


@register.filter
def times(ratio: float, is_time: bool) -> str:
    words = describe_ratio(ratio).replace("unchanged", "the same")
    return words.replace("better", "faster").replace("worse", "slower") if is_time else words


@register.filter
def row_times(row: Row) -> str:
    """Where a percentage says little: −97% is `33×`."""
    size = size_ratio(row.before, row.after)
    return f"{size:,.{1 if size < 100 else 0}f}×" if 2 <= size < 1e9 else ""


@register.filter
def ratio_tone(ratio: float | str) -> str:
    word = describe_ratio(ratio).split()[-1] if isinstance(ratio, float) else ""
    return word if word in ("better", "worse") else "neutral"


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return NO_VALUE
    spans = (format_value(seconds / size, name) for size, name in LONG_TIMES if seconds >= 2 * size)
    return next(spans, format_value(seconds, "s"))
