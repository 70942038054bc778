"""What perfdb asks of a forge, in terms that are the same for all of them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, NamedTuple

from perfdb.client.forges.http import Http
from perfdb.measure.document import Commit

# Other revisions, such as releases, are no commits of the repository.
GIT_HASH = re.compile(r"[0-9a-f]{7,64}")
PAGE_SIZE = 100

State = Literal["pending", "success", "failure"]


class Repository(NamedTuple):
    private: bool
    """Only people who were given access can read it. One that all users can read is not."""
    writable: bool


class Pull(NamedTuple):
    number: int
    head: str
    open: bool
    merged: bool


class Status(NamedTuple):
    name: str
    state: State
    description: str
    url: str


class Comment(NamedTuple):
    id: int
    author: str
    body: str


class Issue(NamedTuple):
    number: int
    url: str
    closed: bool
    author: str
    body: str


class Forge(ABC):
    """One repository. Every method may raise a `ForgeError`."""

    def __init__(self, http: Http, path: str) -> None:
        self.http, self.path = http, path

    @abstractmethod
    def account(self) -> str:
        """The name under which the token writes."""

    @abstractmethod
    def repository(self) -> Repository: ...

    @abstractmethod
    def history(self, commit: str) -> list[Commit]:
        """The commit, then one page of its ancestors."""

    @abstractmethod
    def set_status(self, commit: str, status: Status) -> None: ...

    @abstractmethod
    def pull(self, number: int) -> Pull: ...

    @abstractmethod
    def open_pull(self, head: str) -> Pull | None:
        """The open pull request whose newest commit this is."""

    @abstractmethod
    def merged_pull(self, commit: str) -> Pull | None:
        """The pull request that brought this commit in."""

    @abstractmethod
    def comments(self, pull: int) -> Iterator[Comment]: ...

    @abstractmethod
    def add_comment(self, pull: int, body: str) -> Comment: ...

    @abstractmethod
    def edit_comment(self, pull: int, comment: int, body: str) -> None: ...

    @abstractmethod
    def delete_comment(self, pull: int, comment: int) -> None: ...

    @abstractmethod
    def issue(self, number: int) -> Issue: ...

    @abstractmethod
    def newest_issues(self) -> list[Issue]: ...

    @abstractmethod
    def open_issue(self, title: str, body: str) -> Issue: ...

    @abstractmethod
    def issue_comments(self, number: int) -> Iterator[Comment]: ...

    @abstractmethod
    def comment_on_issue(self, number: int, body: str) -> None: ...

    @abstractmethod
    def set_issue_closed(self, number: int, closed: bool) -> None: ...
