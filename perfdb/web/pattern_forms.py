"""Forms with a pattern of series, which show what it matches before it is saved."""

from collections.abc import Callable
from typing import Any

from django import forms

from perfdb.results.patterns import Matches, Pattern, find_matches
from perfdb.web.forms import save_form

NO_MATCH = "It matches no series."


class PatternForm(forms.ModelForm):  # type: ignore[type-arg]
    """For a model with a `project`, a `pattern` and an `environment`."""

    allow_unmatched = forms.BooleanField(
        required=False, label="Save it although it matches nothing yet"
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Offered only once the pattern was refused.
        if "allow_unmatched" not in self.data:
            self.fields["allow_unmatched"].widget = forms.HiddenInput()

    @property
    def matches(self) -> Matches | None:
        typed = [str(self[name].value() or "").strip()[:500] for name in Pattern._fields]
        if not typed[0] or "\0" in "".join(typed):
            return None
        return find_matches(self.instance.project, Pattern(*typed))

    def clean(self) -> dict[str, Any]:
        cleaned = super().clean() or self.cleaned_data
        chosen = Pattern(cleaned.get("pattern", "*"), cleaned.get("environment", ""))
        stored = Pattern(self.instance.pattern, self.instance.environment)
        is_checked = chosen not in (Pattern("*"), stored) and not cleaned.get("allow_unmatched")
        if is_checked and self.instance.project.tracks.exclude(branch="").exists():
            found = find_matches(self.instance.project, chosen)
            if found.complete and not found.total:
                hint = f" Did you mean {found.suggestion}?" if found.suggestion else ""
                self.add_error("pattern", NO_MATCH + hint)
                self.fields["allow_unmatched"].widget = forms.CheckboxInput()
        return cleaned


def save_unless_preview(form: PatternForm, save: Callable[[], object]) -> bool:
    """As `save_form`. The button that shows the matches saves nothing, and finds no fault."""
    if "preview" in form.data:
        form.errors.clear()
        return False
    return save_form(form, save)
