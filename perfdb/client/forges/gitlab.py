"""GitLab. The records hold the fields of its answers that perfdb reads."""

from collections.abc import Iterator
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct

from perfdb.client.forges.base import PAGE_SIZE, Comment, Forge, Issue, Pull, Repository, Status
from perfdb.client.forges.http import ForgeRefused, Http
from perfdb.measure.document import Commit

STATES = {"pending": "pending", "success": "success", "failure": "failed"}
DEVELOPER = 30
MAX_URL_CHARS = 255


class UserJson(Struct):
    username: str


class AccessJson(Struct):
    access_level: int


class PermissionsJson(Struct):
    project_access: AccessJson | None = None
    group_access: AccessJson | None = None


class ProjectJson(Struct):
    visibility: str = "public"
    permissions: PermissionsJson | None = None


class CommitJson(Struct):
    id: str
    parent_ids: list[str] | None
    committed_date: datetime
    author_name: str
    author_email: str
    message: str

    def read(self) -> Commit:
        return Commit(
            self.id,
            self.parent_ids or [],
            time=self.committed_date,
            author=self.author_name,
            author_email=self.author_email,
            message=self.message,
        )


class MergeRequestJson(Struct):
    iid: int
    state: str
    sha: str | None

    def read(self) -> Pull:
        return Pull(self.iid, self.sha or "", self.state == "opened", self.state == "merged")


class NoteJson(Struct):
    id: int
    author: UserJson
    body: str

    def read(self) -> Comment:
        return Comment(self.id, self.author.username, self.body)


class IssueJson(Struct):
    iid: int
    web_url: str
    state: str
    author: UserJson
    description: str | None

    def read(self) -> Issue:
        closed = self.state == "closed"
        return Issue(self.iid, self.web_url, closed, self.author.username, self.description or "")


class GitLab(Forge):
    def __init__(self, http: Http, path: str) -> None:
        super().__init__(http, path)
        self.root = f"/projects/{quote(path, safe='')}"

    def account(self) -> str:
        return self.http.get("/user", UserJson).username

    def repository(self) -> Repository:
        found = self.http.get(self.root, ProjectJson)
        given = found.permissions or PermissionsJson()
        levels = [each.access_level for each in (given.project_access, given.group_access) if each]
        # An administrator, or a member through a shared group, may have neither.
        return Repository(
            found.visibility == "private", max(levels, default=DEVELOPER) >= DEVELOPER
        )

    def history(self, commit: str) -> list[Commit]:
        path = f"{self.root}/repository/commits"
        listed = self.http.get(path, list[CommitJson], ref_name=commit, per_page=PAGE_SIZE)
        return [each.read() for each in listed]

    def set_status(self, commit: str, status: Status) -> None:
        """It joins the commit's newest pipeline."""
        body: dict[str, object] = {
            "name": status.name,
            "state": STATES[status.state],
            "description": status.description,
        }
        if len(status.url) <= MAX_URL_CHARS:
            body["target_url"] = status.url
        try:
            self.http.send("POST", f"{self.root}/statuses/{commit}", object, body)
        except ForgeRefused as error:
            # It refuses to make a status pending that already is.
            if status.state != "pending" or "Cannot transition status" not in str(error):
                raise

    def pull(self, number: int) -> Pull:
        return self.http.get(f"{self.root}/merge_requests/{number}", MergeRequestJson).read()

    def open_pull(self, head: str) -> Pull | None:
        return next((p for p in self._pulls_with(head) if p.open and p.head == head), None)

    def merged_pull(self, commit: str) -> Pull | None:
        return next((pull for pull in self._pulls_with(commit) if pull.merged), None)

    def _pulls_with(self, commit: str) -> Iterator[Pull]:
        path = f"{self.root}/repository/commits/{commit}/merge_requests"
        listed = self.http.pages(path, list[MergeRequestJson], per_page=PAGE_SIZE)
        return (each.read() for each in listed)

    def comments(self, pull: int) -> Iterator[Comment]:
        listed = self.http.pages(self._notes(pull), list[NoteJson], sort="asc", per_page=PAGE_SIZE)
        return (each.read() for each in listed)

    def add_comment(self, pull: int, body: str) -> Comment:
        return self.http.send("POST", self._notes(pull), NoteJson, {"body": body}).read()

    def edit_comment(self, pull: int, comment: int, body: str) -> None:
        self.http.send("PUT", f"{self._notes(pull)}/{comment}", object, {"body": body})

    def delete_comment(self, pull: int, comment: int) -> None:
        self.http.delete(f"{self._notes(pull)}/{comment}")

    def _notes(self, pull: int) -> str:
        return f"{self.root}/merge_requests/{pull}/notes"

    def issue(self, number: int) -> Issue:
        return self.http.get(f"{self.root}/issues/{number}", IssueJson).read()

    def newest_issues(self) -> list[Issue]:
        listed = self.http.get(f"{self.root}/issues", list[IssueJson], per_page=PAGE_SIZE)
        return [each.read() for each in listed]

    def open_issue(self, title: str, body: str) -> Issue:
        fields = {"title": title, "description": body}
        return self.http.send("POST", f"{self.root}/issues", IssueJson, fields).read()

    def issue_comments(self, number: int) -> Iterator[Comment]:
        path = f"{self.root}/issues/{number}/notes"
        listed = self.http.pages(path, list[NoteJson], sort="asc", per_page=PAGE_SIZE)
        return (each.read() for each in listed)

    def comment_on_issue(self, number: int, body: str) -> None:
        self.http.send("POST", f"{self.root}/issues/{number}/notes", object, {"body": body})

    def set_issue_closed(self, number: int, closed: bool) -> None:
        fields = {"state_event": "close" if closed else "reopen"}
        self.http.send("PUT", f"{self.root}/issues/{number}", object, fields)
