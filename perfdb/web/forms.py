"""What the pages' forms share."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.http import HttpRequest

from perfdb.measure.errors import InvalidInput
from perfdb.measure.limits import LABEL_CHARS
from perfdb.measure.times import parse_time

Form = TypeVar("Form", bound=forms.BaseForm)

MAX_NAMES = 100


class EditForm(forms.BaseForm):
    """Edits stored values without undoing what others saved after the page was loaded.

    Each field posts the value that it was shown with, as `initial-NAME`. One that the person left
    alone is not in `changed_data`, and its cleaned value is the one that is stored now.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for name, field in self.fields.items():
            field.show_hidden_initial = not self.is_bound or f"initial-{name}" in self.data

    def clean(self) -> dict[str, Any]:
        unchanged = self.cleaned_data.keys() - self.changed_data
        return self.cleaned_data | {name: self[name].initial for name in unchanged}


class UrlField(forms.URLField):
    def __init__(self, **options: Any) -> None:
        super().__init__(assume_scheme="https", **options)


class NameListField(forms.Field):
    """A list, typed with commas or semicolons between its items."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: str | None) -> list[str]:
        ProhibitNullCharactersValidator()(value)
        names = [name.strip() for name in re.split(r"[,;\n]", value or "") if name.strip()]
        if len(names) > MAX_NAMES or any(len(name) > LABEL_CHARS for name in names):
            raise ValidationError(f"Give at most {MAX_NAMES}, of {LABEL_CHARS} characters each.")
        return names


class PercentField(forms.FloatField):
    """Typed as 5, and stored as 0.05."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, required=False, **options)

    def clean(self, value: Any) -> float:
        return float(super().clean(value) or 0) / 100


class UtcTimeField(forms.Field):
    """In UTC unless it names a zone."""

    widget = forms.DateTimeInput(attrs={"type": "datetime-local"})

    def to_python(self, value: str | None) -> datetime | None:
        try:
            return parse_time(value, "") if value and value.strip() else None
        except InvalidInput as error:
            raise ValidationError(error.reason) from None


def post_data(request: HttpRequest) -> Any:
    """What to bind a form to: nothing, unless it was sent."""
    return request.POST if request.method == "POST" else None


def require_valid(form: Form) -> Form:
    """For a form that posts to an action. `project_page` shows the error on the form's page."""
    for field, errors in form.errors.items():
        raise InvalidInput(str(errors[0]), field)
    return form


def save_form(form: forms.BaseForm, save: Callable[[], object]) -> bool:
    """Whether the form was valid and `save` took it. A refusal goes beside the field it names."""
    if not form.is_valid():
        return False
    try:
        save()
    except InvalidInput as error:
        field = error.field.replace(".", "_")
        reason = error.reason[:1].upper() + error.reason[1:]
        form.add_error(field if field in form.fields else None, f"{reason}.")
        return False
    return True
