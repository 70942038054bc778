"""Rules, and excluding runs."""

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.utils import timezone

from perfdb.projects.access import PRIVATE, Access, Can
from perfdb.results.exclusions import exclude_runs, undo_exclusion
from perfdb.results.models import Exclusion, Rule
from perfdb.results.rules import delete_rule, save_rule
from perfdb.web import query
from perfdb.web.access import project_page, show
from perfdb.web.forms import Moment, Names, Percent, posted, saved


class RuleForm(forms.ModelForm):  # type: ignore[type-arg]
    relative_floor = Percent(label="Floor in percent", help_text="Smaller changes raise no alert.")
    absolute_floor = forms.FloatField(
        label="Floor as an amount",
        min_value=0,
        required=False,
        help_text="In seconds, bytes or the series' own unit.",
    )
    expires_at = Moment(label="Expires (UTC)", required=False)

    class Meta:
        model = Rule
        fields = ["pattern", "relative_floor", "absolute_floor", "reason", "expires_at", "mute"]
        labels = {"mute": "Mute these series"}
        help_texts = {"pattern": "Such as cast* or data/*peak_memory."}

    def clean_absolute_floor(self) -> float:
        return float(self.cleaned_data["absolute_floor"] or 0)


class ExclusionForm(forms.ModelForm):  # type: ignore[type-arg]
    since = Moment(label="From (UTC)", required=False)
    until = Moment(label="Until (UTC)", required=False, help_text="Left empty, until now.")
    run_ids = Names(required=False, help_text="Separated by commas.")

    class Meta:
        model = Exclusion
        fields = ["hostname", "since", "until", "run_ids", "reason"]
        labels = {"hostname": "Host name"}

    def clean_run_ids(self) -> list[int]:
        ids = [word.lstrip("#") for name in self.cleaned_data["run_ids"] for word in name.split()]
        if not all(word.isdecimal() and len(word) <= 18 for word in ids):
            raise ValidationError("Give whole numbers, such as 12, 15.")
        return [int(word) for word in ids]


@project_page(PRIVATE, post=Can.MAINTAIN)
def rules(request: HttpRequest, access: Access) -> HttpResponseBase:
    project = access.project
    initial = {
        "pattern": query.text(request, "pattern"),
        "relative_floor": "",
        "absolute_floor": "",
    }
    form = RuleForm(posted(request), instance=Rule(project=project), initial=initial)
    if saved(form, lambda: save_rule(form.instance)):
        messages.success(request, "The rule is added, and the histories will be analysed again.")
        return redirect("web:rules", project.slug)
    page = query.paged(request, project.rules.order_by("-pk"))
    return show(request, access, "settings/rules", form=form, page=page, now=timezone.now())


@project_page(post=Can.MAINTAIN)
def remove_rule(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    delete_rule(get_object_or_404(access.project.rules, pk=pk))
    messages.success(request, "The rule is deleted, and the histories will be analysed again.")
    return redirect("web:rules", access.project.slug)


@project_page(PRIVATE, post=Can.MAINTAIN)
def exclusions(request: HttpRequest, access: Access) -> HttpResponseBase:
    project = access.project
    form = ExclusionForm(
        posted(request),
        instance=Exclusion(project=project, actor=access.actor),
        initial={"run_ids": query.numbers(request.GET, "run")},
    )
    if saved(form, lambda: exclude_runs(form.instance)):
        count = form.instance.runs.count()
        messages.success(request, f"Excluded {count:,} run{pluralize(count)}.")
        return redirect("web:exclusions", project.slug)
    page = query.paged(request, project.exclusions.annotate(held=Count("runs")).order_by("-pk"))
    return show(request, access, "settings/exclusions", form=form, page=page)


@project_page(post=Can.MAINTAIN)
def undo(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    undo_exclusion(get_object_or_404(access.project.exclusions, pk=pk))
    messages.success(request, "The runs are back in their histories.")
    return redirect("web:exclusions", access.project.slug)
