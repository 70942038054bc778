"""Writing schedules, and firing them by hand."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.template.defaultfilters import pluralize

from perfdb.jobs.models import Schedule
from perfdb.jobs.schedule_status import schedule_warnings
from perfdb.jobs.schedules import delete_schedule, run_now, save_schedule
from perfdb.measure.job_specs import BUILT_IN_SUITES, Subject
from perfdb.projects.access import Can
from perfdb.web.forms import EditForm, NameListField, post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

SUBJECTS = {
    "installed": "The worker's own torch",
    "pip": "A pip requirement",
    "git": "A git repository with a perfdb.toml",
}


class ScheduleForm(EditForm, forms.ModelForm):  # type: ignore[type-arg]
    suites = NameListField(
        help_text=f"Separated by commas. Built in: {', '.join(BUILT_IN_SUITES)}."
    )
    environments = NameListField(
        required=False, help_text="One job for each. With none, it stays where it first ran."
    )
    tags = NameListField(required=False, help_text="A worker must have all of them.")
    subject_kind = forms.ChoiceField(label="Under test", choices=SUBJECTS)
    subject_location = forms.CharField(
        label="Requirement or repository",
        required=False,
        max_length=500,
        help_text="For a private one, add a credential in the settings.",
    )
    subject_ref = forms.CharField(
        label="Git branch or tag", required=False, max_length=200, help_text="Else its default."
    )
    subject_index_url = forms.CharField(
        label="Package index", required=False, max_length=500, help_text="Else pip's default."
    )
    field_order = [
        *("name", "cron", "time_zone", "suites", "size", "device", "subject_kind"),
        *("subject_location", "subject_ref", "subject_index_url", "environments", "tags"),
        *("timeout_minutes", "grace_minutes"),
    ]

    class Meta:
        model = Schedule
        exclude = ["project", "subject", "next_due_at", "deleted"]
        labels = {
            "cron": "When",
            "timeout_minutes": "Timeout in minutes",
            "grace_minutes": "Minutes to wait for a worker",
            "profile": "Profile each case",
        }
        help_texts = {
            "cron": "A cron expression: 0 2 * * * is 02:00 every night.",
            "time_zone": "Such as UTC or Europe/Paris.",
        }

    def __init__(self, data: Any, schedule: Schedule) -> None:
        subject = {f"subject_{name}": value for name, value in schedule.subject.items()}
        super().__init__(data, instance=schedule, initial={"subject_kind": "installed"} | subject)

    def store(self) -> None:
        given = {name: self.cleaned_data[f"subject_{name}"] for name in Subject.__struct_fields__}
        self.instance.subject = {name: value for name, value in given.items() if value}
        save_schedule(self.instance)


@project_page(Can.ADMINISTER, post=Can.ADMINISTER)
def edit(request: ProjectRequest, pk: int | None = None) -> HttpResponseBase:
    project = request.project
    schedule = get_object_or_404(project.schedules, pk=pk) if pk else Schedule(project=project)
    form = ScheduleForm(post_data(request), schedule)
    if save_form(form, form.store):
        if warning := schedule_warnings(project, [schedule]).get(schedule.pk):
            messages.warning(request, warning)
        return redirect_done(request, "The schedule is saved.", "fleet")
    return render_page(request, "schedule", form=form, schedule=schedule)


@project_page(post=Can.MAINTAIN)
def run(request: ProjectRequest, pk: int) -> HttpResponseBase:
    count = run_now(get_object_or_404(request.project.schedules, pk=pk)).jobs.count()
    return redirect_done(request, f"Queued {count} job{pluralize(count)}.", "fleet")


@project_page(post=Can.ADMINISTER)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    delete_schedule(get_object_or_404(request.project.schedules, pk=pk))
    return redirect_done(
        request, "The schedule is deleted, and its waiting jobs cancelled.", "fleet"
    )
