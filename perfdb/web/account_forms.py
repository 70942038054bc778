"""allauth's forms, with this service's words, limits and rules about addresses."""

from typing import Any

from allauth.account import forms as allauth
from allauth.account.fields import EmailField, PasswordField
from django import forms
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.http import urlsafe_base64_decode

from perfdb.accounts.addresses import waiting_address
from perfdb.notify.password_emails import EmailedTokens, queue_password_email
from perfdb.projects.members import find_user
from perfdb.web.sign_in_limits import clear_attempts, count_attempt

# By allauth's name, the one that is posted and the label. The names are Django's, which scripts
# and password managers know.
FIELDS = {
    "login": ("username", "User name or email"),
    "oldpassword": ("old_password", "Old password"),
    "password1": ("new_password1", "New password"),
    "password2": ("new_password2", "New password again"),
}


class PlainFields(forms.Form):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for field in self.fields.values():
            field.widget.attrs.pop("placeholder", None)
        for name in self.fields.keys() & FIELDS:
            self.fields[name].label = FIELDS[name][1]

    def add_prefix(self, field_name: str) -> str:
        return FIELDS[field_name][0] if field_name in FIELDS else field_name


class SignInForm(PlainFields, allauth.LoginForm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["login"].widget.attrs |= {"autocomplete": "username", "autofocus": True}

    def user_credentials(self) -> dict[str, str]:
        # allauth's own search would also find an account by an address that is still waiting.
        typed = self.cleaned_data["login"]
        name = user.username if (user := find_user(typed)) else typed
        return {"username": name, "password": self.cleaned_data["password"]}

    def clean(self) -> dict[str, Any] | None:
        name = self.cleaned_data.get("login", "")
        count_attempt(self.request, name)
        cleaned = super().clean()
        if self.user:
            clear_attempts(self.request, name)
        return cleaned


class ResetForm(PlainFields):
    """allauth's would also send a link to an address that is still waiting."""

    email = EmailField(max_length=254)

    def __init__(self, *arguments: Any, request: HttpRequest, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.request = request

    def clean(self) -> None:
        if email := self.cleaned_data.get("email"):
            count_attempt(self.request, f"reset {email}")

    def save(self, request: HttpRequest) -> None:
        for user in User.objects.filter(email__iexact=self.cleaned_data["email"], is_active=True):
            if user.has_usable_password():
                queue_password_email(user)


class PasswordLinkForm(forms.Form):
    """The two parts of a password link, under allauth's names. The id is in base 64."""

    uidb36 = forms.CharField(max_length=24)
    key = forms.CharField()

    def clean(self) -> None:
        try:
            pk = int(urlsafe_base64_decode(self.cleaned_data.get("uidb36", "")))
        except ValueError:
            pk = 0
        user = self.reset_user = User.objects.filter(pk=pk, is_active=True).first()
        key = self.cleaned_data.get("key")
        if not any(t.check_token(user, key) for t in (EmailedTokens(), default_token_generator)):
            raise ValidationError("This link no longer works.")


class SetPasswordForm(PlainFields, allauth.ResetPasswordKeyForm):
    pass


class ChangePasswordForm(PlainFields, allauth.ChangePasswordForm):
    def __init__(self, *arguments: Any, request: HttpRequest, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.request = request

    def clean_oldpassword(self) -> str:
        return _own_password(self.request, self.user, self.cleaned_data["oldpassword"])


class AddressForm(PlainFields):
    email = EmailField(label="Address", max_length=254)
    password = PasswordField(label="Your password", autocomplete="current-password")

    def __init__(self, data: Any, request: HttpRequest, user: User) -> None:
        super().__init__(data, initial={"email": waiting_address(user) or user.email})
        self.request, self.user = request, user
        if not user.has_usable_password():
            del self.fields["password"]

    def clean_password(self) -> str:
        return _own_password(self.request, self.user, self.cleaned_data["password"])

    def clean(self) -> None:
        if not self.errors:
            count_attempt(self.request, f"confirm {self.user.pk}")


def _own_password(request: HttpRequest, user: User, typed: str) -> str:
    """Guesses count as failed sign-ins, or a stolen session could find the password."""
    count_attempt(request, user.username)
    if not user.check_password(typed):
        raise ValidationError("That is not your password.")
    clear_attempts(request, user.username)
    return typed
