"""Gets the database ready and, the first time, sets up a project that measures torch."""

from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.validators import validate_email
from django.db import OperationalError, connection, transaction
from django.utils.crypto import get_random_string
from filelock import FileLock

from perfdb.dashboards import torch_suites
from perfdb.dashboards.editing import create_dashboard
from perfdb.jobs.models import Schedule
from perfdb.jobs.schedules import run_now, save_schedule
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.job_specs import BUILT_IN_SUITES
from perfdb.notify.models import Subscription
from perfdb.projects.members import unused_username
from perfdb.projects.models import Installation, Project, Scope
from perfdb.projects.tokens import create_token, find_token
from perfdb.server.secret_files import write_secret

PROJECT = "torch"
ADMIN = "admin"


def migrate(*, only_if_empty: bool = False) -> None:
    try:
        with FileLock(settings.PERFDB_DATA / "migrate.lock"):
            if not (only_if_empty and connection.introspection.table_names()):
                call_command("migrate", verbosity=0, skip_checks=True)
    except OperationalError as error:
        raise PerfdbError(f"cannot use the database: {str(error).splitlines()[0]}") from None


@transaction.atomic
def set_up(size: str) -> str | None:
    """The text that shows the new credentials, or None on every start but the first."""
    if Installation.objects.exists():
        _give_admin_an_address()
        return None
    Installation.objects.create(pk=1)
    user, email, password = ADMIN, _admin_email(), "(unchanged)"
    if not User.objects.filter(username=ADMIN, is_superuser=True).exists():
        # An imported project may have brought an ordinary account of this name.
        user, password = unused_username(ADMIN), get_random_string(20)
        User.objects.create_superuser(user, email, password)
    project, _ = Project.objects.get_or_create(slug=PROJECT, defaults={"public": True})
    subscribe_admin(project)
    if not project.dashboards.exists():
        create_dashboard(project, torch_suites.PANELS, title=torch_suites.TITLE)
    if not project.schedules.exists():
        suites, device = list(BUILT_IN_SUITES), Schedule.Devices.ALL
        nightly = Schedule(project=project, name="nightly", suites=suites, size=size, device=device)
        run_now(save_schedule(nightly))
    token = create_token(project, Scope.ADMIN, "first start")[1]
    return (
        f"First start. These are shown only this once:\n  user      {user}\n"
        f"  password  {password}\n  token     {token}   (admin scope, project {PROJECT})"
    )


def ensure_worker_token(path: Path) -> bool:
    """See that the file holds a live worker token. False if the project has been deleted."""
    if path.exists() and find_token(path.read_text(encoding="utf-8")):
        return True
    project = Project.objects.filter(slug=PROJECT).first()
    if project:
        write_secret(path, create_token(project, Scope.WORKER, "built-in workers")[1])
    return project is not None


def subscribe_admin(project: Project) -> str:
    """So that a new project's alerts reach somebody. Returns the address, if there is one."""
    admin = User.objects.filter(username=ADMIN, is_superuser=True).first()
    if email := _admin_email() or (admin.email if admin else ""):
        Subscription.objects.create(project=project, email=email)
    return email


def _give_admin_an_address() -> None:
    """Never in place of one that they have, nor one that another account has."""
    if (email := _admin_email()) and not User.objects.filter(email__iexact=email).exists():
        User.objects.filter(username=ADMIN, is_superuser=True, email="").update(email=email)


def _admin_email() -> str:
    email: str = settings.PERFDB_ADMIN_EMAIL.strip()
    try:
        if email:
            validate_email(email)
    except ValidationError:
        raise InvalidInput("this is not an email address", "PERFDB_ADMIN_EMAIL") from None
    return email
