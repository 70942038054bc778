"""Dashboards, and the chart of a search."""

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from msgspec.structs import replace

from perfdb.dashboards import editing
from perfdb.dashboards.models import Dashboard
from perfdb.dashboards.panels import KINDS, MAX_TITLE_CHARS, Panel, View
from perfdb.measure.codec import check_text
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.projects.links import absolute
from perfdb.results.public_fields import PublicFilter
from perfdb.web import query_params
from perfdb.web.dashboard_forms import DashboardForm, PanelForm, panel_query, read_panel, read_view
from perfdb.web.forms import post_data, require_valid, save_form
from perfdb.web.panel_cards import panel_cards, panel_file, view_context
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

MAX_SUGGESTIONS = 30
STEPS = {"earlier": -1, "later": 1}


@project_page(Can.VIEW, post=Can.MAINTAIN)
def dashboards(request: ProjectRequest) -> HttpResponseBase:
    form = DashboardForm(request.project, post_data(request))
    if form.is_bound:
        made = editing.create_dashboard(request.project, **require_valid(form).cleaned_data)
        return redirect_done(request, "The dashboard is made.", "dashboard", made.pk)
    public = PublicFilter(request.access)
    rows = [
        (each.pk, public.apply(each.title, "text"), len(each.panels), each.front_page)
        for each in request.project.dashboards.order_by("-front_page", "title", "pk")
    ]
    return render_page(request, "dashboards", rows=rows, form=form)


@project_page(Can.VIEW)
def dashboard(request: ProjectRequest, pk: int) -> HttpResponseBase:
    found = get_object_or_404(request.project.dashboards, pk=pk)
    view, panels = read_view(request, found.view), found.panel_list
    if wanted := query_params.numbers(request.GET, "panel")[:1]:
        if not (panels := [panel for panel in panels if panel.id in wanted]):
            raise Http404
        if file := panel_file(request, panels[0], view):
            return file
    elif request.GET.get("format"):
        raise InvalidInput("give the id of the panel to download", "panel")
    return render_page(
        request,
        "dashboard",
        pk=pk,
        title=PublicFilter(request.access).apply(found.title, "text"),
        front_page=found.front_page,
        cards=[card.html for card in panel_cards(request, panels, view, found)],
        image=_image_link(request) if wanted else "",
        **view_context(request, view),
    )


@project_page(Can.VIEW)
def chart(request: ProjectRequest) -> HttpResponseBase:
    """A panel that is not saved: its address holds all of it."""
    panel, view = replace(read_panel(request), environment=""), read_view(request, View())
    if file := panel_file(request, panel, view):
        return file
    (card,) = panel_cards(request, [panel], view)
    return render_page(
        request,
        "dashboard",
        title=card.figure.title,
        cards=[card.html],
        image=_image_link(request),
        kinds=KINDS,
        kind=panel.kind,
        **view_context(request, view),
    )


@project_page(Can.MAINTAIN, post=Can.MAINTAIN)
def settings(request: ProjectRequest, pk: int) -> HttpResponseBase:
    found = get_object_or_404(request.project.dashboards, pk=pk)
    initial = {name: getattr(found, name) for name in DashboardForm.base_fields}
    form = DashboardForm(request.project, post_data(request), initial=initial)
    if save_form(form, lambda: editing.change_dashboard(found, **form.cleaned_data)):
        return redirect_done(request, "The dashboard is saved.", "dashboard", pk)
    status = 400 if form.is_bound else 200
    return render_page(request, "dashboard_settings", status=status, dashboard=found, form=form)


@project_page(post=Can.MAINTAIN)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    get_object_or_404(request.project.dashboards, pk=pk).delete()
    return redirect_done(request, "The dashboard is deleted.", "dashboards")


@project_page(post=Can.MAINTAIN)
def arrange(request: ProjectRequest, pk: int) -> HttpResponseBase:
    found = get_object_or_404(request.project.dashboards, pk=pk)
    panel_id, action = (
        max([0, *query_params.numbers(request.POST, "panel")]),
        request.POST.get("do"),
    )
    if action == "remove":
        editing.remove_panel(found, panel_id)
        return redirect_done(request, "The panel is removed.", "dashboard", pk)
    if action not in STEPS:
        raise InvalidInput("it is not one of earlier, later, remove", "do")
    editing.move_panel(found, panel_id, STEPS[action])
    response = redirect_done(request, "The panel is moved.", "dashboard", pk)
    response["Location"] += f"#panel-{panel_id}"
    return response


@project_page(Can.MAINTAIN, post=Can.MAINTAIN)
def panel(request: ProjectRequest) -> HttpResponseBase:
    """Adds or changes a panel. Each preview is a redirect, so the address holds the draft."""
    project, posted = request.project, request.method == "POST"
    data = request.POST if posted else request.GET
    check_text(dict(data))
    form = PanelForm(data)
    ids = query_params.numbers(data, "dashboard")[:1]
    target = get_object_or_404(project.dashboards, pk=ids[0]) if ids else None
    panel_id = max([0, *query_params.numbers(data, "panel")]) if target else 0
    new_title, problem = data.get("new_title", "").strip(), ""
    if form.is_valid() and posted and "save" not in data:
        query = panel_query(form.panel())
        query.update({n: data[n] for n in ("dashboard", "panel", "new_title") if n in data})
        return redirect(f"{request.path}?{query.urlencode()}")
    if form.is_valid() and posted:
        try:
            return _save(request, replace(form.panel(), id=panel_id), target, new_title)
        except InvalidInput as error:
            reason = f"{error.reason[:1].upper()}{error.reason[1:]}."
            if error.field in ("baseline", "y"):
                form.add_error(error.field, reason)
            else:
                problem = f"{error.field}: {error.reason}."
    (card,) = panel_cards(
        request, [form.panel()], target.view if target else View(), controls=False
    )
    form.offer_choices(project)
    saved = list(project.dashboards.order_by("-pk").values_list("pk", "title"))
    # The newest is the likeliest to be in the making.
    newest = saved[0][0] if saved and "dashboard" not in data else None
    tags = project.tags.order_by("-revision__position").values_list("name", flat=True)
    return render_page(
        request,
        "panel",
        status=400 if form.errors or problem else 200,
        form=form,
        problem=problem,
        card=card.html,
        target=target,
        panel_id=panel_id,
        new_title=new_title,
        dashboards=saved,
        chosen=target.pk if target else newest,
        baselines=tags[:MAX_SUGGESTIONS],
    )


def _save(
    request: ProjectRequest, panel: Panel, target: Dashboard | None, new_title: str
) -> HttpResponseBase:
    if target:
        saved = editing.put_panel(target, panel)
    elif 0 < len(new_title) <= MAX_TITLE_CHARS:
        editing.check_panel(request.project, panel)
        target = editing.create_dashboard(request.project, [panel], title=new_title)
        (saved,) = target.panel_list
    else:
        reason = f"choose one, or give a new one a title of at most {MAX_TITLE_CHARS} characters"
        raise InvalidInput(reason, "Dashboard")
    response = redirect_done(request, "The panel is saved.", "dashboard", target.pk)
    response["Location"] += f"#panel-{saved.id}"
    return response


def _image_link(request: ProjectRequest) -> str:
    query = request.GET.copy()
    query["format"] = "png"
    return absolute(f"{request.path}?{query.urlencode()}")
