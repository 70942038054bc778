"""Values, changes, times and names as the pages show them."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import template
from django.template import Context
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.text import Truncator

from perfdb.alerts.models import Change, Proof
from perfdb.charts.ratios import RatioAxis
from perfdb.charts.sparklines import sparkline
from perfdb.jobs.models import Job
from perfdb.measure import display
from perfdb.projects.links import absolute, commit_url
from perfdb.projects.models import Project
from perfdb.results.adjusted_values import describe_host
from perfdb.results.gate.acceptance import blocks, tick_of
from perfdb.results.models import Series
from perfdb.results.packing import unpack_recent
from perfdb.results.series_names import apart_from

register = template.Library()
register.filter("short", display.short_commit)
register.filter("describe_host", describe_host)
register.filter("apart_from", apart_from)
register.filter("blocks", blocks)
register.filter("tick_of", tick_of)

NO_VALUE = "–"
SPANS = [(365 * 86_400, "yr"), (30 * 86_400, "mo"), (86_400, "d"), (3_600, "h"), (60, "min")]
TONES = {True: "worse", False: "better", None: "neutral"}
PROOF_TONES: dict[str | None, str] = {
    Proof.CONFIRMED: "worse",
    Proof.ENVIRONMENT: "warning",
    Proof.NOT_REPRODUCED: "better",
}


@register.filter
def value(number: float | None, unit: str) -> str:
    return display.format_value(number, unit) if isinstance(number, int | float) else NO_VALUE


@register.filter
def percent(fraction: float | None, sign: str = "") -> str:
    return f"{fraction:{sign}.1%}".replace("-", "−") if isinstance(fraction, float) else NO_VALUE


@register.filter
def of_level(amount: float | None, series: Series) -> str:
    """An amount in the series' unit, such as its noise, as a share of its level."""
    if not isinstance(amount, float):
        return NO_VALUE
    level = series.summary.level
    return percent(amount / abs(level)) if level else value(amount, series.unit)


@register.filter
def where(track: Any) -> str:
    """The suite and environment of a track, or of a comparison's row."""
    return " · ".join(Truncator(name).chars(40) for name in (track.suite, track.environment))


@register.filter
def proof_tone(verdict: str | None) -> str:
    return PROOF_TONES.get(verdict, "neutral")


@register.filter
def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


@register.filter
def when(moment: datetime | None, zone: str = "") -> str:
    if not moment:
        return NO_VALUE
    local = moment.astimezone(ZoneInfo(zone) if zone else UTC)
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), _format_time(local))


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return NO_VALUE
    seconds = (timezone.now() - moment).total_seconds()
    spans = (f"{abs(seconds) // size:.0f} {name}" for size, name in SPANS if abs(seconds) >= size)
    span = next(spans, "")
    words = (f"{span} ago" if seconds > 0 else f"in {span}") if span else "just now"
    exact = _format_time(moment.astimezone(UTC))
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


def _format_time(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y, %H:%M %Z}"


@register.simple_tag
def delta(before: float, after: float, unit: str, better: str | None, verdict: str = "") -> str:
    """A signed change, with a word for what its colour says."""
    if not verdict:
        verdict = TONES[(after > before) == (better == "lower") if better else None]
    if before == after or verdict not in ("worse", "better"):
        verdict = "neutral"
    return _signed(display.format_change(before, after, unit), verdict)


@register.filter
def size(change: Change) -> str:
    return _signed(change.size_text, TONES[change.worse])


def _signed(text: str, verdict: str) -> str:
    word = "" if verdict == "neutral" or text[0] not in "+-" else verdict
    return format_html(
        '<span class="delta {}">{} <small>{}</small></span>',
        verdict,
        text.replace("-", "−", 1),
        word,
    )


@register.simple_tag
def spark(values: Sequence[float], step: int | None = None) -> str:
    return mark_safe(sparkline(values, step))


@register.filter
def recent(series: Series) -> str:
    return spark(unpack_recent(series.summary.recent)) if hasattr(series, "summary") else ""


@register.simple_tag
def ratio(axis: RatioAxis, row: Any = None) -> str:
    return mark_safe(axis.strip(row.change, row.low, row.high) if row else axis.scale())


@register.simple_tag(takes_context=True)
def commit(context: Context, commit_id: str | None) -> str:
    """A short id, linked to the repository if the project names one."""
    if not commit_id:
        return NO_VALUE
    code = format_html("<code>{}</code>", display.short_commit(commit_id))
    url = commit_url(context["project"], commit_id)
    return format_html('<a href="{}" rel="noreferrer">{}</a>', url, code) if url else code


@register.simple_tag(takes_context=True)
def link(context: Context, *pairs: Any, **changed: Any) -> str:
    """This page's address with some parameters changed, or dropped where they are None.

    A name that is itself a variable comes as a pair of arguments. The view starts at its first
    page again, unless a page is what changes.
    """
    request = context["request"]
    changed |= dict(zip(pairs[::2], pairs[1::2], strict=True))
    parameters = request.GET.copy()
    for name, given in ({"page": None, "below": None} | changed).items():
        values = given if isinstance(given, list) else [given]
        parameters.setlist(name, [str(each) for each in values if each not in (None, "")])
    return f"{request.path}?{parameters.urlencode()}".removesuffix("?")


@register.simple_tag(takes_context=True)
def toggle(context: Context, name: str, item: object) -> str:
    """This page's address with one value of a repeated parameter added or taken away."""
    present, item = context["request"].GET.getlist(name), str(item)
    values = [each for each in present if each != item] if item in present else [*present, item]
    return link(context, name, values)


@register.simple_tag(takes_context=True)
def tab(context: Context, label: str, *pages: str, section: bool = False) -> str:
    """A link to the first of the project's pages, marked as current on any of them.

    A section is current on every page below its address.
    """
    request, url = context["request"], reverse(f"web:{pages[0]}", args=[context["project"].slug])
    current = request.resolver_match.url_name in pages or (section and request.path.startswith(url))
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, str(current).lower(), label)


@register.simple_tag(takes_context=True)
def typed(context: Context, name: str, default: str = "") -> str:
    """What was posted in a field, on a page that is shown again because its form was refused."""
    return str(context["request"].POST.get(name, default))


@register.simple_tag(takes_context=True)
def ticked(context: Context, name: str, item: object) -> str:
    return "checked" if str(item) in context["request"].POST.getlist(name) else ""


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """In a template, `mapping.items` would find a user's key named "items" first."""
    return sorted(mapping.items())


@register.simple_tag
def first_commands(project: Project) -> dict[str, str]:
    """What fills an empty project, and an empty fleet."""
    service = f"PERFDB_URL={shlex.quote(absolute(''))}"
    runs = shlex.quote(absolute(reverse("api:runs-list", args=[project.slug])))
    document = '{"entries": [{"name": "hello", "wall_time": 0.25}]}'
    return {
        "upload": f"{service} perfdb upload results.json --project {project.slug}",
        "curl": f'curl -H "Authorization: Bearer $PERFDB_TOKEN" \\\n'
        f"  --data-binary '{document}' \\\n  {runs}",
        "ci": f"{service} perfdb ci --project {project.slug} \\\n"
        "  -- pytest --benchmark-json {output} || [ $? -eq 1 -o $? -eq 3 ]",
        "worker": f"{service} perfdb worker",
    }


@register.filter
def param(key: str, text: str) -> str:
    return f"{key}={text}"


@register.simple_tag(takes_context=True)
def pill(
    context: Context, label: str, name: str, option: str, chosen: str, count: int | None = None
) -> str:
    """A link that sets the parameter `name` to `option`, for a `nav.pills`."""
    return format_html(
        '<a href="{}" aria-current="{}">{} <span>{}</span></a>',
        link(context, name, option),
        str(option == chosen).lower(),
        label.capitalize(),
        "" if count is None else f"{count:,}",
    )


@register.filter
def took(job: Job) -> str:
    if not (job.started_at and job.ended_at):
        return NO_VALUE
    minutes, seconds = divmod(round((job.ended_at - job.started_at).total_seconds()), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
