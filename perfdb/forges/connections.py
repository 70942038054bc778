"""Connecting a project to its repository."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from perfdb.client.forges.http import ForgeError, ForgeRefused, TokenRefused
from perfdb.forges.models import Connection, ForgeTask
from perfdb.forges.queue import make_due
from perfdb.forges.remote import Remote
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.projects.outbound import AddressRefused

# These change together, so that a stored secret can never be sent to a new address.
SIGN_IN_FIELDS = ["kind", "url", "api_url", "app_id", "secret"]
OPTION_FIELDS = ["required_suites", "open_issues", "inconclusive_fails", "share_private"]
NOT_FOUND = "there is no such repository, or this {login} has no access to it"


def connection_of(project: Project) -> Connection | None:
    return Connection.objects.filter(project=project).first()


def connect(
    project: Project, kind: str, url: str, secret: str, api_url: str = "", app_id: str = ""
) -> Connection:
    """Tries the sign-in first. With the same repository as before, only the sign-in is replaced."""
    if app_id and kind != Connection.Kind.GITHUB:
        raise InvalidInput("only GitHub has Apps; leave it empty", "app_id")
    if not app_id and secret.lstrip().startswith("-----BEGIN"):
        raise InvalidInput("a private key goes with the id of its GitHub App", "app_id")
    given = {"kind": kind, "api_url": api_url.strip(), "app_id": app_id, "secret": secret.strip()}
    remote = Remote(Connection(project=project, url=url, **given))
    found = given | {"account": _sign_in(remote), "private": remote.repository.private}
    with locked(project.pk) as project:
        Connection.objects.filter(project=project).exclude(url=remote.address.url).delete()
        connection, _ = Connection.objects.update_or_create(
            project=project, url=remote.address.url, defaults=found
        )
        if not project.repository_url and remote.may_show_repository:
            Project.objects.filter(pk=project.pk).update(repository_url=connection.url)
        retry_now(connection)
    connection.refresh_from_db()
    return connection


def save_options(connection: Connection) -> None:
    """Statuses follow. Save nothing else of it, as a sender may be changing that."""
    connection.save(update_fields=OPTION_FIELDS)
    verdicts = connection.tasks.filter(kind=ForgeTask.Kind.VERDICT)
    make_due(verdicts.filter(pk__in=verdicts.order_by("-id")[:100]))


def retry_now(connection: Connection) -> None:
    """Ends the wait after a failure, and takes up again what was given up."""
    row = Connection.objects.filter(pk=connection.pk)
    row.update(paused_until=timezone.now(), failures=0, error="")
    make_due(connection.tasks.exclude(error=""))


def recent_tasks(connection: Connection) -> QuerySet[ForgeTask]:
    """Those that found nothing to do are left out."""
    return connection.tasks.filter(~Q(outcome="") | ~Q(error="") | Q(tried_at=None)).order_by("-id")


def _sign_in(remote: Remote) -> str:
    """The account's name. Raises InvalidInput, naming the field that is likeliest to be wrong."""
    try:
        repository = remote.repository
        account = remote.app.account() if remote.app else remote.forge.account()
    except TokenRefused as error:
        raise InvalidInput(str(error), "secret") from None
    except ForgeRefused as error:
        if error.status == 404:
            login = "App" if remote.app else "token"
            raise InvalidInput(NOT_FOUND.format(login=login), "url") from None
        raise InvalidInput(f"a permission is missing: {error}", "secret") from None
    except (ForgeError, AddressRefused) as error:
        raise InvalidInput(str(error), "url") from None
    # An App's token was granted the rights that it asked for, whatever the repository says.
    if not (remote.app or repository.writable):
        raise InvalidInput(f"{account} needs write access to set statuses", "secret")
    return account
