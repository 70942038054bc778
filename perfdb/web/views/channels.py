"""Chat rooms and webhooks, and the log of their deliveries. No page shows a URL again."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters

from perfdb.notify import receivers
from perfdb.notify.models import TEST_EVENT, Delivery, EventType, Receiver
from perfdb.projects.access import Can
from perfdb.web import query_params, repeated_posts
from perfdb.web.forms import EditForm, PercentField, post_data
from perfdb.web.pattern_forms import PatternForm, save_unless_preview
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

admin_action = project_page(post=Can.ADMINISTER)

# The page reloads itself for this long, until a test has its result.
TEST_WAIT = timedelta(minutes=2)


class SecretInput(forms.TextInput):
    def format_value(self, value: object) -> None:
        """A refused form comes back without it."""


class ChannelForm(EditForm, PatternForm):
    url = forms.CharField(
        label="URL",
        max_length=receivers.MAX_URL_CHARS,
        widget=SecretInput({"autocomplete": "off", "spellcheck": "false"}),
        help_text="It is kept secret, and not shown again.",
    )
    min_size = PercentField(label="Smallest change, in percent")
    events = forms.MultipleChoiceField(
        label="Send when", choices=EventType.choices, widget=forms.CheckboxSelectMultiple
    )
    field_order = ["url", "name", "pattern", "environment", "min_size", "events", "paused"]
    new_secret: str | None = None

    class Meta:
        model = Receiver
        fields = ["name", "pattern", "environment", "min_size", "events", "paused"]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial.update(url="", min_size=f"{self.instance.min_size * 100:g}")
        if not self.instance.pk:
            del self.fields["paused"]
        elif self.instance.destination:
            self.fields["url"].required = False
            self.fields["url"].help_text = "Left empty, it stays as it is."

    def clean(self) -> dict[str, Any]:
        self.cleaned_data = EditForm.clean(self)
        # What the field shows is in percent.
        if "min_size" not in self.changed_data:
            self.cleaned_data["min_size"] = self.instance.min_size
        return PatternForm.clean(self)

    def store(self) -> None:
        self.new_secret = receivers.save_receiver(self.instance, self.cleaned_data["url"])


@project_page(Can.ADMINISTER)
def channels(request: ProjectRequest) -> HttpResponseBase:
    waiting = Count("deliveries", filter=Q(deliveries__due_at__isnull=False))
    listed = request.project.receivers.select_related("secrets").annotate(waiting=waiting)
    failing = set(receivers.failing_receivers(request.project).values_list("pk", flat=True))
    return render_page(
        request, "settings/channels", channels=listed.order_by("name", "pk"), failing=failing
    )


@sensitive_post_parameters()
@project_page(Can.ADMINISTER, post=Can.ADMINISTER)
def edit(request: ProjectRequest, pk: int = 0, kind: str = "") -> HttpResponseBase:
    receiver = Receiver(project=request.project, kind=kind) if kind else _receiver(request, pk)
    if repeated_posts.is_repeated(request):
        return _secret_was_shown(request)
    form = ChannelForm(post_data(request), instance=receiver)
    if not save_unless_preview(form, form.store):
        return render_page(request, "settings/channel_form", form=form, channel=receiver)
    if form.new_secret:
        return _show(request, receiver, form.new_secret)
    return redirect_done(request, "Saved. Send a test to check it.", "channel", receiver.pk)


@project_page(Can.ADMINISTER)
def channel(request: ProjectRequest, pk: int) -> HttpResponseBase:
    receiver = _receiver(request, pk)
    tests = receiver.deliveries.filter(event_type=TEST_EVENT).exclude(due_at=None)
    is_testing = tests.filter(created_at__gt=timezone.now() - TEST_WAIT).exists()
    response = _show(request, receiver)
    if is_testing:
        response["Refresh"] = "2"
    return response


@admin_action
def send_test(request: ProjectRequest, pk: int) -> HttpResponseBase:
    receivers.queue_test(_receiver(request, pk))
    return redirect_done(request, "The test is on its way. Its result shows below.", "channel", pk)


@admin_action
def replace_secret(request: ProjectRequest, pk: int) -> HttpResponseBase:
    receiver = _receiver(request, pk)
    if repeated_posts.is_repeated(request):
        return _secret_was_shown(request)
    return _show(request, receiver, receivers.replace_secret(receiver))


@admin_action
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    receivers.delete_receiver(_receiver(request, pk))
    return redirect_done(request, "The channel is deleted.", "channels")


@admin_action
def retry(request: ProjectRequest, pk: int) -> HttpResponseBase:
    receivers.retry(_delivery(request, pk))
    return redirect_done(request, "It will be tried again now.", "channels")


@admin_action
def skip(request: ProjectRequest, pk: int) -> HttpResponseBase:
    receivers.skip(_delivery(request, pk))
    return redirect_done(request, "It is given up, and those behind it go on.", "channels")


def _show(request: ProjectRequest, receiver: Receiver, secret: str = "") -> HttpResponseBase:
    if secret:
        repeated_posts.remember(request)
    page = query_params.paginate(request, receiver.deliveries.defer("payload").order_by("-pk"))
    return render_page(request, "settings/channel", channel=receiver, page=page, secret=secret)


def _secret_was_shown(request: ProjectRequest) -> HttpResponseBase:
    messages.warning(request, "That was done already, and its secret cannot be shown again.")
    return redirect("web:channels", request.project.slug)


def _receiver(request: ProjectRequest, pk: int) -> Receiver:
    return get_object_or_404(request.project.receivers.select_related("secrets"), pk=pk)


def _delivery(request: ProjectRequest, pk: int) -> Delivery:
    return get_object_or_404(request.project.deliveries.exclude(receiver=None), pk=pk)
