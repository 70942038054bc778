"""Gitea, whose API is GitHub's apart from what is here."""

from perfdb.client.forges.base import PAGE_SIZE, Pull
from perfdb.client.forges.github import GitHub, PullJson
from perfdb.client.forges.http import ForgeRefused


class Gitea(GitHub):
    headers = {}
    page = {"limit": PAGE_SIZE}
    # Each of these would make it read every commit's diff or signature.
    history_options = dict.fromkeys(("stat", "verification", "files"), "false")

    def open_pull(self, head: str) -> Pull | None:
        query = {"state": "open", "sort": "recentupdate", **self.page}
        listed = self.http.pages(f"{self.root}/pulls", list[PullJson], **query)
        return next((each.read() for each in listed if each.head.sha == head), None)

    def merged_pull(self, commit: str) -> Pull | None:
        """Gitea knows a pull request only by the commit that its merge ended with."""
        try:
            return self.http.get(f"{self.root}/commits/{commit}/pull", PullJson).read()
        except ForgeRefused as error:
            if error.status != 404:
                raise
            return None
