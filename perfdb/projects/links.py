"""Absolute addresses, all built from PERFDB_URL and never from a request's Host header."""

from urllib.parse import quote, urlencode

from django.conf import settings
from django.urls import reverse

from perfdb.projects.models import Project


def absolute(path: str) -> str:
    return f"{settings.PERFDB_URL}{path}"


def page_url(page: str, *arguments: object, **query: object) -> str:
    """The address of a page, such as `page_url("alert", project.slug, alert.pk)`."""
    path = reverse(f"web:{page}", args=arguments)
    return absolute(f"{path}?{urlencode(query)}" if query else path)


def commit_url(project: Project, commit: str) -> str | None:
    home = _repository(project)
    return f"{home}/commit/{quote(commit, safe='')}" if home else None


def range_url(project: Project, good: str, bad: str) -> str | None:
    home = _repository(project)
    return f"{home}/compare/{quote(good, safe='')}...{quote(bad, safe='')}" if home else None


def _repository(project: Project) -> str:
    return project.repository_url.rstrip("/").removesuffix(".git")
