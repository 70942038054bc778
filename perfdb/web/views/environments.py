"""A project's environments: merging and renaming them, and undoing that."""

from django import forms
from django.db.models import Count, Max, Min
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.results.environments import merge_environments, undo_merge
from perfdb.results.models import EnvironmentMerge
from perfdb.web import query_params
from perfdb.web.forms import post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

MAX_LISTED = 200


class MergeForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = EnvironmentMerge
        fields = ["environment", "into"]
        labels = {"into": "Continues as"}
        help_texts = {
            "environment": "Its name, or a pattern such as runner-*, which later runners follow.",
            "into": "Another environment, or a new name. Later uploads follow.",
        }
        widgets = {"environment": forms.TextInput({"list": "environments"})}


@project_page(VIEW_PRIVATE, post=Can.MAINTAIN)
def environments(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    merge = EnvironmentMerge(project=project, actor=request.access.actor)
    initial = {"environment": query_params.text(request, "environment")}
    form = MergeForm(post_data(request), instance=merge, initial=initial)
    if save_form(form, lambda: merge_environments(merge)):
        done = (
            f"{merge.environment} continues as {merge.into}. Its histories will be analysed again."
        )
        return redirect_done(request, done, "environments")
    spans = project.runs.values("track__environment").annotate(
        count=Count("pk"), first=Min("started_at"), last=Max("started_at")
    )
    listed = list(spans.order_by("-last", "track__environment")[:MAX_LISTED])
    merges = project.environment_merges.filter(undone_at=None).order_by("-pk")
    page = query_params.paginate(request, merges)
    return render_page(request, "settings/environments", form=form, listed=listed, page=page)


@project_page(post=Can.MAINTAIN)
def undo(request: ProjectRequest, pk: int) -> HttpResponseBase:
    merge = get_object_or_404(request.project.environment_merges, pk=pk)
    undo_merge(merge)
    return redirect_done(request, f"{merge.environment} has its own runs again.", "environments")
