"""A page's flame graph as an SVG file, or its frames as a table."""

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.alerts.proof.evidence import Evidence, evidence_of_alert, evidence_of_run
from perfdb.charts.flame_graph import flame_graph_file
from perfdb.measure.profiles import FlameFrame
from perfdb.projects.access import Can
from perfdb.results.public_fields import visible
from perfdb.web import downloads
from perfdb.web.project_pages import ProjectRequest, project_page

COLUMNS = downloads.named_columns(*FlameFrame.__struct_fields__)


@project_page(Can.VIEW)
def of_alert(request: ProjectRequest, pk: int) -> HttpResponseBase:
    evidence = evidence_of_alert(get_object_or_404(request.project.alerts, pk=pk))
    return _respond(request, f"alert-{pk}", evidence)


@project_page(Can.VIEW_RUNS)
def of_run(request: ProjectRequest, pk: int) -> HttpResponseBase:
    evidence = evidence_of_run(get_object_or_404(request.project.runs, pk=pk))
    return _respond(request, f"run-{pk}", evidence)


def _respond(request: ProjectRequest, name: str, evidence: Evidence) -> HttpResponseBase:
    if not (evidence.profile and evidence.profile.frames):
        raise Http404
    if downloads.requested_format(request):
        return downloads.download(request, f"{name}-frames", evidence.profile.frames, COLUMNS)
    response = HttpResponse(
        flame_graph_file(visible(request.access, evidence.profile)), "image/svg+xml"
    )
    response["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'"
    return response
