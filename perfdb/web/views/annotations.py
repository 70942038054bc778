"""The list of annotations, and the form that adds or changes one."""

from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.forms.models import construct_instance
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.projects.access import Can
from perfdb.results.models import Annotation
from perfdb.results.save_annotation import save_annotation
from perfdb.web import downloads, query_params
from perfdb.web.forms import EditForm, UtcTimeField, post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

COLUMNS = downloads.named_columns(
    "id", "text", "commit", "time", "environment", "suite", "actor", "created_at"
)


class AnnotationForm(forms.ModelForm):  # type: ignore[type-arg]
    time = UtcTimeField(label="Or at a time (UTC)", required=False)
    environment = forms.ChoiceField(required=False)
    suite = forms.ChoiceField(required=False)

    class Meta:
        model = Annotation
        fields = ["text", "commit", "time", "environment", "suite"]
        labels = {"text": "Note", "commit": "At a commit"}
        help_texts = {
            "text": "Such as: driver 580.",
            "commit": "Its id, the first six characters or more, or a tag.",
        }

    def __init__(self, data: Any, *, instance: Annotation) -> None:
        super().__init__(data, instance=instance)
        tracks = list(instance.project.tracks.exclude(branch=""))
        for name in ("environment", "suite"):
            names = {getattr(each, name) for each in (*tracks, instance)} - {""}
            field: Any = self.fields[name]
            field.choices = [("", f"Every {name}"), *((each, each) for each in sorted(names))]

    def _post_clean(self) -> None:
        """Only copies the fields: `save_annotation` has plainer words than the constraint."""
        construct_instance(self, self.instance)


class EditAnnotationForm(EditForm, AnnotationForm):
    pass


@project_page(Can.VIEW, post=Can.MAINTAIN)
def annotations(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    new = Annotation(project=project, actor=request.access.actor)
    form = AnnotationForm(post_data(request), instance=new)
    if save_form(form, lambda: save_annotation(new)):
        return _saved(request, new)
    revision = project.revisions.filter(commit=OuterRef("commit"))
    listed = project.annotations.annotate(
        committed_at=Subquery(revision.values("time")), known=Exists(revision)
    ).order_by(Coalesce("time", "committed_at", "created_at").desc(), "-pk")
    if downloads.requested_format(request):
        return downloads.download(request, "annotations", listed, COLUMNS)
    return render_page(
        request, "annotations", form=form, page=query_params.paginate(request, listed)
    )


@project_page(Can.MAINTAIN, post=Can.MAINTAIN)
def edit(request: ProjectRequest, pk: int) -> HttpResponseBase:
    note = get_object_or_404(request.project.annotations, pk=pk)
    form = EditAnnotationForm(post_data(request), instance=note)
    if save_form(form, lambda: save_annotation(note)):
        return _saved(request, note)
    return render_page(request, "annotation", form=form)


@project_page(post=Can.MAINTAIN, form_page="../../")
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    get_object_or_404(request.project.annotations, pk=pk).delete()
    return redirect_done(request, "The annotation is deleted.", "annotations")


def _saved(request: ProjectRequest, note: Annotation) -> HttpResponseBase:
    message = "The annotation is saved."
    if note.commit and not request.project.revisions.filter(commit=note.commit).exists():
        message += " Its commit has no run yet, so charts may not show it until there is one."
    return redirect_done(request, message, "annotations")
