"""Signing in and out, and passwords."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import forms, views
from django.contrib.auth.models import User
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.urls import reverse_lazy

from perfdb.notify.password_emails import queue_password_email
from perfdb.web import sign_in_limits

TOO_MANY = f"Too many attempts. Try again in {sign_in_limits.WINDOW_MINUTES} minutes."
RETRY_AFTER = str(sign_in_limits.WINDOW_MINUTES * 60)


class SignInForm(forms.AuthenticationForm):
    error_messages = forms.AuthenticationForm.error_messages | {
        "invalid_login": "That name and password do not match."
    }

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        name = self.fields["username"]
        name.label, name.widget.attrs["maxlength"] = "User name or email", 254

    def clean_username(self) -> str:
        typed: str = self.cleaned_data["username"]
        for lookup in ("username", "username__iexact", "email__iexact"):
            if user := User.objects.filter(**{lookup: typed}).order_by("pk").first():
                return user.username
        return typed

    def clean(self) -> dict[str, Any]:
        assert self.request
        name = self.cleaned_data.get("username", "")
        if not sign_in_limits.allow_attempt(self.request, name):
            raise ValidationError(TOO_MANY, "too_many")
        cleaned = super().clean()
        if self.user_cache:
            sign_in_limits.clear_attempts(self.request, name)
        return cleaned


class TooManyAttemptsMixin:
    """Gives a refusal for too many attempts its own status."""

    def form_invalid(self, form: Any) -> HttpResponse:
        response: HttpResponse = super().form_invalid(form)  # type: ignore[misc]
        if form.has_error("__all__", "too_many"):
            response.status_code, response["Retry-After"] = 429, RETRY_AFTER
        return response


class SignIn(TooManyAttemptsMixin, views.LoginView):
    form_class = SignInForm
    template_name = "web/accounts/sign_in.html"


class ResetForm(forms.PasswordResetForm):
    def send_mail(self, subject: str, body: str, context: Any, *rest: Any, **options: Any) -> None:  # type: ignore[override]
        queue_password_email(context["user"])


class ResetPassword(TooManyAttemptsMixin, views.PasswordResetView):
    form_class = ResetForm
    template_name = "web/accounts/reset.html"
    success_url = reverse_lazy("web:sign-in")

    def form_valid(self, form: Any) -> HttpResponse:
        if not sign_in_limits.allow_attempt(self.request, f"reset {form.cleaned_data['email']}"):
            form.add_error(None, ValidationError(TOO_MANY, "too_many"))
            return self.form_invalid(form)
        messages.success(self.request, "If an account has that address, a link is on its way.")
        return super().form_valid(form)


class SetPassword(views.PasswordResetConfirmView):
    template_name = "web/accounts/password.html"
    post_reset_login = True
    success_url = reverse_lazy("web:projects")


class ChangePassword(SuccessMessageMixin, views.PasswordChangeView):  # type: ignore[type-arg]
    template_name = "web/accounts/password.html"
    extra_context = {"validlink": True}
    success_url = reverse_lazy("web:projects")
    success_message = "Your password is changed."
