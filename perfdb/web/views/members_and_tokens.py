"""A project's members and tokens."""

from collections import Counter

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.cache import never_cache

from perfdb.accounts import membership
from perfdb.accounts.invitations import (
    add_member,
    hand_over_link,
    may_be_invited,
    may_create_password_link,
)
from perfdb.accounts.role_mappings import mapped_role
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.notify.password_emails import queue_invitation
from perfdb.projects.access import Access, Can, find_access, person_behind
from perfdb.projects.models import Role, Scope, Token
from perfdb.projects.tokens import create_token, revoke_token
from perfdb.web import repeated_posts
from perfdb.web.forms import post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

UNKNOWN_MAKERS = "Some tokens have no known maker. Revoke any that this person may hold."

admin_page = project_page(Can.ADMINISTER, post=Can.ADMINISTER)
admin_action = project_page(post=Can.ADMINISTER)


class MemberForm(forms.Form):
    user = forms.CharField(
        label="User name or email",
        max_length=254,
        help_text="An unknown address gets a new account, and an invitation by email.",
    )
    role = forms.ChoiceField(
        choices=Role.choices,
        initial=Role.MAINTAINER,
        help_text="Viewers read. Maintainers also triage. Admins can run code on the workers.",
    )

    done = "The member is saved."

    def store(self, access: Access) -> None:
        user, role = self.cleaned_data["user"], self.cleaned_data["role"]
        # A row of the list posts the role that it showed. It must not undo a removal or a change.
        if not (shown := self.data.get("initial-role")):
            if may_be_invited(added := add_member(access.project, user, role).user):
                self.done += f" An invitation is on its way to {added.email}."
        elif not (member := access.project.members.filter(user__username=user).first()):
            raise InvalidInput("this person is no longer a member", "user")
        elif role != shown:
            self.done += _revoked(membership.change_role(member, role, access.visitor))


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
    if save_form(form, lambda: form.store(request.access)):
        messages.success(request, form.done)
        return redirect_admin(request, "members")
    live = Q(project=request.project, revoked_at=None, created_by__is_superuser=False)
    made = Counter(Token.objects.filter(live).values_list("created_by", flat=True))
    people = request.project.members.select_related("user", "mapped").order_by("user__username")
    listed = [(member, made[member.user_id]) for member in people]
    return render_page(request, "settings/members", form=form, members=listed, roles=Role.choices)


@never_cache
@admin_action
def invite(request: ProjectRequest, pk: int) -> HttpResponseBase:
    admin, user = request.user, get_object_or_404(request.project.members, pk=pk).user
    if not (isinstance(admin, User) and may_create_password_link(admin, user)):
        raise PermissionDenied(
            "This account is in use, or belongs to other projects too. "
            "Its owner can ask for a link on the sign-in page."
        )
    return render_page(request, "settings/invite", invited=user, link=hand_over_link(admin, user))


@admin_action
def invite_again(request: ProjectRequest, pk: int) -> HttpResponseBase:
    user = get_object_or_404(request.project.members, pk=pk).user
    if not may_be_invited(user):
        raise Conflict("this account is in use already, or has no address")
    queue_invitation(user)
    return redirect_done(request, f"An invitation is on its way to {user.email}.", "members")


@admin_action
def remove_member(request: ProjectRequest, pk: int) -> HttpResponseBase:
    member = get_object_or_404(request.project.members, pk=pk)
    revoked = membership.remove_member(member, request.access.visitor)
    messages.success(request, f"{member.user.username} is no longer a member.{_revoked(revoked)}")
    if member.role == Role.ADMIN and request.project.tokens.filter(
        created_by=None, revoked_at=None
    ):
        messages.warning(request, UNKNOWN_MAKERS)
    if role := mapped_role(request.project, member.user):
        messages.warning(request, f"A mapping makes them {role} again when they next sign in.")
    return redirect_admin(request, "members")


@never_cache
@admin_page
def tokens(request: ProjectRequest) -> HttpResponseBase:
    form, secret = TokenForm(post_data(request)), None
    if repeated_posts.is_repeated(request):
        messages.warning(request, "That token was made already, and cannot be shown again.")
        return redirect("web:tokens", request.project.slug)
    if form.is_valid():
        by = person_behind(request.access.visitor)
        form, (_, secret) = TokenForm(), create_token(request.project, **form.cleaned_data, by=by)
        repeated_posts.remember(request)
    listed = request.project.tokens.select_related("created_by").alias(live=Q(revoked_at=None))
    listed = listed.order_by("-live", "-pk")
    return render_page(request, "settings/tokens", form=form, tokens=listed, secret=secret)


@admin_action
def revoke(request: ProjectRequest, pk: int) -> HttpResponseBase:
    revoke_token(get_object_or_404(request.project.tokens, pk=pk))
    return redirect_done(request, "The token is revoked.", "tokens")


def redirect_admin(request: ProjectRequest, page: str) -> HttpResponse:
    """To an admins' page, unless the visitor has just given up that role."""
    access = find_access(request.user, request.project.slug)
    if access is None:
        return redirect("web:projects")
    return redirect(
        f"web:{page if access.can(Can.ADMINISTER) else 'overview'}", access.project.slug
    )


def _revoked(count: int) -> str:
    return f" Revoked {count} token{pluralize(count)} that they made." if count else ""
