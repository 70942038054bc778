"""Passwords, tokens and deploy keys. They are stored apart, and leave only in a worker's lease."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from django.apps import apps

from perfdb.jobs.models import Credential
from perfdb.measure.errors import InvalidInput
from perfdb.measure.worker_protocol import Login
from perfdb.projects.locks import locked
from perfdb.projects.models import Project

WITH_LOGIN = re.compile(r"(?P<scheme>[a-z]+)://(?P<login>[^/\s]+)@(?P<rest>\S+)", re.IGNORECASE)
HTTP_URL = re.compile(r"https?://\S+", re.IGNORECASE)
SSH_URL = re.compile(r"ssh://[^\s:@]+@?\S+|[\w.-]+@[\w.-]+(:\S*)?")
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----")
ADDRESS_FIELDS = ("location", "index_url")
# GitHub and GitLab take a token as the password of any user.
ANY_USER = "perfdb"


def save_credential(project: Project, url: str, username: str, secret: str) -> Credential:
    """It replaces the one that has the same address."""
    url, secret = url.strip().rstrip("/"), secret.strip()
    if split_login(url)[1]:
        raise InvalidInput("leave the user and password out of the address", "url")
    if HTTP_URL.fullmatch(url) and _has_host(url):
        if not (username + secret).isprintable():
            raise InvalidInput("an HTTP address takes a token or password, on one line", "secret")
        username = username or ANY_USER
    elif not SSH_URL.fullmatch(url):
        raise InvalidInput("write it like https://host/team or git@host:team/repo.git", "url")
    elif not PRIVATE_KEY.match(secret):
        raise InvalidInput("an SSH address takes a private key, with no passphrase", "secret")
    with locked(project.pk):
        login = {"username": username, "secret": secret}
        return project.credentials.update_or_create(url=url, defaults=login)[0]


def logins_for(project: Project, order: Mapping[str, Any]) -> list[Login]:
    """For each address in a job's spec, the stored credential with the longest start of it."""
    subjects = [order.get(name) or {} for name in ("subject", "old_subject")]
    texts = [subject.get(name, "") for subject in subjects for name in ADDRESS_FIELDS]
    stored = sorted(project.credentials.all(), key=lambda each: -len(each.url))
    found = (next((c for c in stored if _is_under(text, c.url)), None) for text in texts if text)
    return [Login(c.url, c.username, c.secret) for c in dict.fromkeys(found) if c]


def split_login(text: str) -> tuple[str, Login | None]:
    """The text without the login of its URL. An SSH user such as `git@` is no secret, and stays."""
    found = WITH_LOGIN.search(text)
    if not found:
        return text, None
    user, has_password, password = found["login"].partition(":")
    is_http = found["scheme"].lower() in ("http", "https")
    if not (is_http or has_password):
        return text, None
    url = f"{found['scheme']}://{'' if is_http else f'{user}@'}{found['rest']}"
    return text.replace(found[0], url), Login(url.rstrip("/"), unquote(user), unquote(password))


def without_logins(project_id: int, subject: Mapping[str, Any], model: Any = Credential) -> Any:
    """A subject whose addresses have had their logins moved into credentials."""
    cleaned = dict(subject)
    for name in ADDRESS_FIELDS:
        if isinstance(subject.get(name), str):
            cleaned[name], login = split_login(subject[name])
            if login and not login.is_key:
                values = {"username": login.username, "secret": login.secret}
                model.objects.update_or_create(
                    project_id=project_id, url=login.url, defaults=values
                )
    return cleaned


def move_stored_logins(get_model: Callable[[str], Any] = apps.get_model, **which: int) -> None:
    """For data of releases that kept logins in addresses. A schedule's are newer than its jobs'."""
    credential = get_model("jobs.Credential")

    def rows(name: str, field: str) -> Iterable[Any]:
        stored = get_model(name)._base_manager.filter(**which, **{f"{field}__icontains": "@"})
        yield from stored.order_by("pk").iterator()

    for job in rows("jobs.Job", "order"):
        for name in job.order.keys() & {"subject", "old_subject"}:
            job.order[name] = without_logins(job.project_id, job.order[name] or {}, credential)
        job.save(update_fields=["order"])
    for schedule in rows("jobs.Schedule", "subject"):
        schedule.subject = without_logins(schedule.project_id, schedule.subject, credential)
        schedule.save(update_fields=["subject"])


def _is_under(text: str, url: str) -> bool:
    """`text` is an address, or a pip requirement that has one."""
    address = found[0] if (found := HTTP_URL.search(text)) else text.strip()
    # Git's `.git` is optional. A host must end there, or the secret would go to another.
    start = re.escape(url.removesuffix(".git"))
    has_path = "/" in url.partition("://")[2] or "://" not in url
    return bool(re.match(rf"{start}(\.git)?(/|$|[@#:])" if has_path else rf"{start}(/|$)", address))


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname)
    except ValueError:
        return False
