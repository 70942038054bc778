"""A project's status as an image, for its README."""

from django.http import HttpResponseBase
from django.shortcuts import render
from django.template.defaultfilters import pluralize

from perfdb.alerts.models import Alert
from perfdb.alerts.queries import listed_alerts
from perfdb.projects.access import Can
from perfdb.web.project_pages import ProjectRequest, project_page

LABEL_WIDTH = 50
LETTER_WIDTH = 6


@project_page(Can.VIEW)
def badge(request: ProjectRequest) -> HttpResponseBase:
    count = listed_alerts(request.project).filter(state__in=Alert.UNRESOLVED).count()
    if count:
        status, colour = f"{count:,} regression{pluralize(count)}", "#c0342b"
    elif request.project.tracks.exclude(branch="").exists():
        status, colour = "no regressions", "#17794b"
    else:
        status, colour = "no runs", "#66708a"
    length = len(status) * LETTER_WIDTH
    sizes = {"length": length, "start": LABEL_WIDTH + 7, "width": LABEL_WIDTH + length + 14}
    context = {"status": status, "colour": colour, "label_width": LABEL_WIDTH, **sizes}
    return render(request, "web/badge.svg", context, "image/svg+xml")
