"""Starting a backfill, and following it."""

from django import forms
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.alerts.queries import backfill_alerts, title
from perfdb.jobs import backfills
from perfdb.jobs.models import Backfill
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.web import query_params
from perfdb.web.forms import post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

SUGGESTED_COUNT = 40
MAX_ALERTS = 100


class BackfillForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Backfill
        fields = ["range", "count"]
        widgets = {"range": forms.TextInput}


@project_page(Can.ADMINISTER, post=Can.ADMINISTER)
def start(request: ProjectRequest, pk: int) -> HttpResponseBase:
    schedule = get_object_or_404(request.project.schedules, pk=pk)
    form = BackfillForm(post_data(request), initial={"count": SUGGESTED_COUNT})

    def store() -> None:
        form.instance = backfills.start_backfill(schedule, form.instance.range, form.instance.count)

    if save_form(form, store):
        return redirect_done(request, "The backfill is queued.", "backfill", form.instance.pk)
    return render_page(request, "new_backfill", form=form, schedule=schedule)


@project_page(VIEW_PRIVATE)
def detail(request: ProjectRequest, pk: int) -> HttpResponseBase:
    backfill = get_object_or_404(backfills.with_job_counts(request.project.backfills.all()), pk=pk)
    alerts = backfill_alerts(backfill).select_related("first_bad__revision")[:MAX_ALERTS]
    return render_page(
        request,
        "backfill",
        backfill=backfill,
        progress=backfills.progress(backfill),
        alerts=[(alert, title(alert)) for alert in alerts],
        page=query_params.newest(request, backfill.jobs.select_related("worker"), 25),
    )


@project_page(post=Can.MAINTAIN)
def cancel(request: ProjectRequest, pk: int) -> HttpResponseBase:
    backfills.cancel_backfill(get_object_or_404(request.project.backfills, pk=pk))
    return redirect_done(request, "The backfill is cancelled. Its runs stay.", "backfill", pk)
