"""Taking what is new in every run out of a suite's keys."""

from django import forms
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.results.join_histories import add_key_rule, remove_key_rule
from perfdb.results.models import KeyRule
from perfdb.web import query_params
from perfdb.web.forms import post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page


class KeyRuleForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = KeyRule
        fields = ["suite", "param", "part"]


@project_page(VIEW_PRIVATE, post=Can.MAINTAIN)
def key_rules(request: ProjectRequest) -> HttpResponseBase:
    rule = KeyRule(project=request.project, actor=request.access.actor)
    initial = {name: query_params.text(request, name) for name in KeyRuleForm.Meta.fields}
    form = KeyRuleForm(post_data(request), instance=rule, initial=initial)
    if save_form(form, lambda: add_key_rule(rule)):
        done = f"Took {rule.subject} out of the key. The joined histories will be analysed."
        return redirect_done(request, done, "key-rules")
    page = query_params.paginate(request, request.project.key_rules.order_by("-pk"))
    return render_page(request, "settings/key_rules", form=form, page=page)


@project_page(post=Can.MAINTAIN)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    rule = get_object_or_404(request.project.key_rules, pk=pk)
    remove_key_rule(rule)
    return redirect_done(request, f"Later uploads keep {rule.subject}.", "key-rules")
