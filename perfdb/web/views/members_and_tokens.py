"""A project's members and tokens."""

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.cache import never_cache

from perfdb.measure.errors import InvalidInput
from perfdb.notify.password_emails import password_link
from perfdb.projects.access import Can
from perfdb.projects.members import add_member, may_create_password_link
from perfdb.projects.models import Project, Role, Scope, Token
from perfdb.projects.tokens import create_token, revoke_token
from perfdb.web.forms import post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

admin_page = project_page(Can.ADMINISTER, post=Can.ADMINISTER)
admin_action = project_page(post=Can.ADMINISTER)


class MemberForm(forms.Form):
    user = forms.CharField(
        label="User name or email",
        max_length=254,
        help_text="An unknown address gets a new account.",
    )
    role = forms.ChoiceField(
        choices=Role.choices,
        initial=Role.MAINTAINER,
        help_text="Viewers read. Maintainers also triage. Admins can run code on the workers.",
    )

    def add_to(self, project: Project) -> None:
        user, role = self.cleaned_data["user"], self.cleaned_data["role"]
        # A row of the list posts the role that it showed. It must not undo a removal or a change.
        shown = self.data.get("initial-role")
        if shown and not project.members.filter(user__username=user).exists():
            raise InvalidInput("this person is no longer a member", "user")
        if role != shown:
            add_member(project, user, role)


class TokenForm(forms.Form):
    name = forms.CharField(max_length=200, required=False, help_text="Where it will be used.")
    scope = forms.ChoiceField(
        choices=Scope.choices,
        initial=Scope.UPLOAD,
        help_text="Upload is for CI, and worker for perfdb worker.",
    )


@admin_page
def members(request: ProjectRequest) -> HttpResponseBase:
    form = MemberForm(post_data(request))
    if save_form(form, lambda: form.add_to(request.project)):
        return redirect_done(request, "The member is saved.", "members")
    listed = request.project.members.select_related("user").order_by("user__username")
    return render_page(request, "settings/members", form=form, members=listed, roles=Role.choices)


@never_cache
@admin_action
def invite(request: ProjectRequest, pk: int) -> HttpResponseBase:
    user = get_object_or_404(request.project.members, pk=pk).user
    if not may_create_password_link(request.user, user):  # type: ignore[arg-type]
        raise PermissionDenied(
            "This account is in use, or belongs to other projects too. "
            "Its owner can ask for a link on the sign-in page."
        )
    return render_page(request, "settings/invite", invited=user, link=password_link(user))


@admin_action
def remove_member(request: ProjectRequest, pk: int) -> HttpResponseBase:
    member = get_object_or_404(request.project.members, pk=pk)
    member.delete()
    messages.success(request, f"{member.user.username} is no longer a member.")
    if member.user == request.user:
        return redirect("web:projects")
    return redirect("web:members", request.project.slug)


@never_cache
@admin_page
def tokens(request: ProjectRequest) -> HttpResponseBase:
    form, secret = TokenForm(post_data(request)), None
    if form.is_valid():
        # Shown in this answer: a redirect would have to keep the secret in a cookie or a session.
        form, (_, secret) = TokenForm(), create_token(request.project, **form.cleaned_data)
    listed = Token.objects.filter(project=request.project).alias(live=Q(revoked_at=None))
    listed = listed.order_by("-live", "-pk")
    return render_page(request, "settings/tokens", form=form, tokens=listed, secret=secret)


@admin_action
def revoke(request: ProjectRequest, pk: int) -> HttpResponseBase:
    revoke_token(get_object_or_404(request.project.tokens, pk=pk))
    return redirect_done(request, "The token is revoked.", "tokens")
