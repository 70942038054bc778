"""Who is emailed. Members subscribe themselves, and admins any address."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from perfdb.notify.models import Subscription
from perfdb.notify.outbox import failing_deliveries
from perfdb.notify.subscriptions import subscribe
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.web import query_params
from perfdb.web.forms import PercentField, post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

MAX_FAILING = 20


class SubscriptionForm(forms.ModelForm):  # type: ignore[type-arg]
    min_size = PercentField(label="Smallest change, in percent")

    class Meta:
        model = Subscription
        fields = ["email", "pattern", "min_size", "digest", "notices"]
        labels = {"digest": "Daily digest", "notices": "Missed runs"}


@project_page(VIEW_PRIVATE, post=VIEW_PRIVATE)
def subscriptions(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    own_address = getattr(request.user, "email", "")
    form = SubscriptionForm(
        post_data(request), instance=Subscription(project=project), initial={"email": own_address}
    )
    form.fields["email"].disabled = not request.access.can(Can.ADMINISTER)
    if save_form(form, lambda: subscribe(form.instance, request.user)):
        return redirect_done(request, f"{form.instance.email} is subscribed.", "subscriptions")
    page = query_params.paginate(request, _manageable(request).order_by("email", "pk"))
    failing = failing_deliveries(project).filter(subscription__in=_manageable(request))
    shown: dict[str, Any] = {"failing": failing.order_by("-id")[:MAX_FAILING]}
    shown["failing_count"] = failing.count()
    return render_page(request, "settings/subscriptions", form=form, page=page, **shown)


@project_page(post=VIEW_PRIVATE)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    get_object_or_404(_manageable(request), pk=pk).delete()
    return redirect_done(request, "The subscription has ended.", "subscriptions")


# Mail programs post here with no cookie (RFC 8058), so the secret stands in for a CSRF token.
@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
def unsubscribe(request: HttpRequest, secret: str) -> HttpResponse:
    """A GET only asks, since mail scanners follow every link."""
    found = Subscription.objects.filter(secret=secret).select_related("project")
    if request.method == "POST":
        found.delete()
    return render(request, "web/accounts/unsubscribe.html", {"subscription": found.first()})


def _manageable(request: ProjectRequest) -> QuerySet[Subscription]:
    if request.access.can(Can.ADMINISTER):
        return request.project.subscriptions.all()
    return request.project.subscriptions.filter(member__user=request.user.pk or 0)
