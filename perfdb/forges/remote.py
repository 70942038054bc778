"""A connection's client, and what may pass between the project and its repository."""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.utils.functional import cached_property

from perfdb.client.forges.addresses import CLIENTS, find_address
from perfdb.client.forges.base import Forge, Repository
from perfdb.client.forges.http import Http
from perfdb.forges.github_app import GitHubApp
from perfdb.forges.models import Connection
from perfdb.projects.access import NOTHING, Access
from perfdb.projects.outbound import guarded
from perfdb.results.public_fields import visible


class Remote:
    """Make one for each task, so that it sees a repository that has become public."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.project = connection, connection.project
        self.address = find_address(connection.kind, connection.url, connection.api_url)
        app_id = connection.app_id
        self.app = GitHubApp(self.address, app_id, connection.secret) if app_id else None

    # Django's: in Python 3.11 that of functools has one lock, which a hung forge would hold.
    @cached_property
    def forge(self) -> Forge:
        token = self.app.token() if self.app else self.connection.secret
        http = Http(self.address.api_url, token, guarded)
        return CLIENTS[self.connection.kind](http, self.address.path)

    @cached_property
    def repository(self) -> Repository:
        found = self.forge.repository()
        Connection.objects.filter(pk=self.connection.pk).update(private=found.private)
        return found

    @property
    def may_post_results(self) -> bool:
        """Otherwise the repository gets only verdicts, and links that need a sign-in."""
        return self.project.public or self.connection.share_private or self.repository.private

    @property
    def may_show_repository(self) -> bool:
        """Whether the project's readers may see its address, commit titles and authors."""
        shared = self.connection.share_private
        return not self.project.public or shared or not self.repository.private

    def public(self, value: Any, name: str = "") -> Any:
        """As a stranger would see it, since the repository's readers need not be members."""
        return visible(
            Access(self.project, AnonymousUser(), NOTHING, public_only=True), value, name
        )
