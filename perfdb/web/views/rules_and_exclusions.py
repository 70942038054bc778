"""Rules, and excluding runs."""

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Count
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.template.defaultfilters import pluralize
from django.utils import timezone

from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.results.exclusions import exclude_runs, undo_exclusion
from perfdb.results.models import Exclusion, Rule
from perfdb.results.rules import delete_rule, save_rule
from perfdb.web import query_params
from perfdb.web.forms import NameListField, PercentField, UtcTimeField, post_data, save_form
from perfdb.web.pattern_forms import PatternForm, save_unless_preview
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page


class RuleForm(PatternForm):
    relative_floor = PercentField(
        label="Floor in percent", help_text="Smaller changes raise no alert."
    )
    absolute_floor = forms.FloatField(
        label="Floor as an amount",
        min_value=0,
        required=False,
        help_text="In seconds, bytes or the series' own unit.",
    )
    expires_at = UtcTimeField(label="Expires (UTC)", required=False)

    class Meta:
        model = Rule
        fields = [
            "pattern",
            "environment",
            "relative_floor",
            "absolute_floor",
            "reason",
            "expires_at",
            "mute",
        ]
        labels = {"mute": "Mute these series"}
        help_texts = {"pattern": "Such as cast* or data/*peak_memory."}

    def clean_absolute_floor(self) -> float:
        return float(self.cleaned_data["absolute_floor"] or 0)


class ExclusionForm(forms.ModelForm):  # type: ignore[type-arg]
    since = UtcTimeField(label="From (UTC)", required=False)
    until = UtcTimeField(label="Until (UTC)", required=False, help_text="Left empty, until now.")
    run_ids = NameListField(required=False, help_text="Separated by commas.")

    class Meta:
        model = Exclusion
        fields = ["hostname", "since", "until", "run_ids", "reason"]
        labels = {"hostname": "Host name"}

    def clean_run_ids(self) -> list[int]:
        ids = [word.lstrip("#") for name in self.cleaned_data["run_ids"] for word in name.split()]
        if not all(word.isdecimal() and len(word) <= 18 for word in ids):
            raise ValidationError("Give whole numbers, such as 12, 15.")
        return [int(word) for word in ids]


@project_page(VIEW_PRIVATE, post=Can.MAINTAIN)
def rules(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    initial = dict.fromkeys(("relative_floor", "absolute_floor"), "")
    initial |= {name: query_params.text(request, name) for name in ("pattern", "environment")}
    form = RuleForm(post_data(request), instance=Rule(project=project), initial=initial)
    if save_unless_preview(form, lambda: save_rule(form.instance)):
        return redirect_done(request, "Added. The histories will be analysed again.", "rules")
    page = query_params.paginate(request, project.rules.order_by("-pk"))
    return render_page(request, "settings/rules", form=form, page=page, now=timezone.now())


@project_page(post=Can.MAINTAIN)
def remove_rule(request: ProjectRequest, pk: int) -> HttpResponseBase:
    delete_rule(get_object_or_404(request.project.rules, pk=pk))
    return redirect_done(request, "Deleted. The histories will be analysed again.", "rules")


@project_page(VIEW_PRIVATE, post=Can.MAINTAIN)
def exclusions(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    form = ExclusionForm(
        post_data(request),
        instance=Exclusion(project=project, actor=request.access.actor),
        initial={"run_ids": query_params.numbers(request.GET, "run")},
    )
    if save_form(form, lambda: exclude_runs(form.instance)):
        count = form.instance.runs.count()
        return redirect_done(request, f"Excluded {count:,} run{pluralize(count)}.", "exclusions")
    listed = project.exclusions.annotate(held=Count("runs")).order_by("-pk")
    page = query_params.paginate(request, listed)
    return render_page(request, "settings/exclusions", form=form, page=page)


@project_page(post=Can.MAINTAIN)
def undo(request: ProjectRequest, pk: int) -> HttpResponseBase:
    undo_exclusion(get_object_or_404(request.project.exclusions, pk=pk))
    return redirect_done(request, "The runs are back in their histories.", "exclusions")
