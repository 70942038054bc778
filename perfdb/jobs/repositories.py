"""The repositories that admins name behind uploaded suites."""

import re

from perfdb.jobs.credentials import without_logins
from perfdb.jobs.models import SuiteRepository
from perfdb.measure.errors import InvalidInput
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.queues.celery_app import PROVE


def save_repository(repository: SuiteRepository) -> SuiteRepository:
    if not re.fullmatch(r"[^\s-][^\r\n]*", repository.location):
        raise InvalidInput("give a repository's address or path", "location")
    if repository.build and not repository.command:
        raise InvalidInput("it goes with a command; else set it in perfdb.toml", "build")
    # A browser ends lines with CR LF, and a shell would take the CR for part of a word.
    repository.command = repository.command.replace("\r\n", "\n")
    repository.build = repository.build.replace("\r\n", "\n")
    with locked(repository.project_id) as project:
        if project.repositories.filter(suite=repository.suite).exclude(pk=repository.pk).exists():
            raise InvalidInput("this suite has a repository already", "suite")
        subject = without_logins(project.pk, {"location": repository.location})
        repository.location = subject["location"]
        repository.save()
        # The suite's open alerts can now be proven.
        wake(PROVE)
    return repository
