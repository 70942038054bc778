"""Who is emailed. Members subscribe themselves, and admins any address."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from perfdb.measure.errors import InvalidInput
from perfdb.notify.models import Subscription
from perfdb.notify.outbox import failing_deliveries
from perfdb.notify.subscriptions import (
    end_subscription,
    find_link,
    gets_no_mail,
    of_address,
    set_own_alerts_stopped,
    stop_mail,
    stopped_addresses,
    subscribe,
)
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.web import query_params
from perfdb.web.forms import PercentField, post_data
from perfdb.web.pattern_forms import PatternForm, save_unless_preview
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

MAX_FAILING = 20


class SubscriptionForm(PatternForm):
    min_size = PercentField(label="Smallest change, in percent")

    class Meta:
        model = Subscription
        fields = ["email", "pattern", "environment", "min_size", "digest", "weekly", "notices"]
        labels = {"digest": "Daily digest", "weekly": "Weekly digest", "notices": "Missed runs"}


@project_page(VIEW_PRIVATE, post=VIEW_PRIVATE)
def subscriptions(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    own_address = getattr(request.user, "email", "")
    form = SubscriptionForm(
        post_data(request), instance=Subscription(project=project), initial={"email": own_address}
    )
    form.fields["email"].disabled = not request.access.can(Can.ADMINISTER)
    if save_unless_preview(form, lambda: subscribe(form.instance, request.user)):
        return redirect_done(request, f"{form.instance.email} is subscribed.", "subscriptions")
    page = query_params.paginate(request, _manageable(request).order_by("email", "pk"))
    failing = failing_deliveries(project)
    if not request.access.can(Can.ADMINISTER):
        failing = failing.filter(
            Q(subscription__in=_manageable(request)) | Q(user=request.user.pk or 0)
        )
    shown: dict[str, Any] = {"failing": failing.order_by("-id")[:MAX_FAILING]}
    shown["failing_count"] = failing.count()
    shown["own_stopped"] = own_address.lower() in stopped_addresses(project.pk)
    return render_page(request, "settings/subscriptions", form=form, page=page, **shown)


@project_page(post=VIEW_PRIVATE)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    ended = get_object_or_404(_manageable(request), pk=pk)
    end_subscription(ended)
    left = of_address(request.project.pk, ended.email).count()
    more = f" {ended.email} has {left} more, and so still gets mail." if left else ""
    return redirect_done(request, f"The subscription has ended.{more}", "subscriptions")


@project_page(post=VIEW_PRIVATE)
def own_alerts(request: ProjectRequest) -> HttpResponseBase:
    if not (address := getattr(request.user, "email", "")):
        raise InvalidInput("your account has no email address")
    stopped = request.POST.get("stopped") == "true"
    set_own_alerts_stopped(request.project.pk, address, stopped=stopped)
    message = f"Mail about your own alerts is {'off' if stopped else 'on'}."
    return redirect_done(request, message, "subscriptions")


# Mail programs post here with no cookie (RFC 8058), so the secret stands in for a CSRF token.
@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
def unsubscribe(request: HttpRequest, secret: str) -> HttpResponse:
    """A GET only asks, since mail scanners follow every link."""
    link = find_link(secret)
    if link and request.method == "POST":
        stop_mail(link.project_id, link.email)
    context = {"link": link, "done": link and gets_no_mail(link.project_id, link.email)}
    return render(request, "web/accounts/unsubscribe.html", context, status=200 if link else 404)


def _manageable(request: ProjectRequest) -> QuerySet[Subscription]:
    if request.access.can(Can.ADMINISTER):
        return request.project.subscriptions.all()
    own = Q(member__user=request.user.pk or 0) | Q(email__iexact=getattr(request.user, "email", ""))
    return request.project.subscriptions.filter(own)
