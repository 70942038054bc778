"""A flame graph within a page."""

from django import template
from django.utils.safestring import mark_safe

from perfdb.charts.flame_graph import LEGEND, flame_graph
from perfdb.measure.profiles import ProfileDiff

register = template.Library()


@register.filter
def flame(profile: ProfileDiff) -> str:
    return mark_safe(flame_graph(profile))


@register.simple_tag
def flame_legend() -> str:
    return LEGEND
