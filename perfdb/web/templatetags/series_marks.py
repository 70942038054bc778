"""What rules and owners say of a series, wherever it is shown."""

from django import template
from django.template import Context
from django.utils.html import format_html

from perfdb.alerts.owners import owner_of, owners_of
from perfdb.results.models import Series
from perfdb.results.patterns import SeriesName
from perfdb.results.rules import policy_of

register = template.Library()


@register.simple_tag(takes_context=True)
def mute_reason(context: Context, series: Series) -> str:
    request = context["request"]
    if not hasattr(request, "rules"):
        request.rules = list(request.project.rules.filter(mute=True))
    return policy_of(request.rules, SeriesName.of(series)).muted if request.rules else ""


@register.simple_tag(takes_context=True)
def muted_tag(context: Context, series: Series) -> str:
    is_muted = mute_reason(context, series)
    return format_html(' <span class="tag warning">{}</span>', "Muted") if is_muted else ""


@register.simple_tag(takes_context=True)
def owner_name(context: Context, series: Series) -> str:
    owner = owner_of(owners_of(context["request"].project), series)
    return owner.username if owner else ""
