"""The service's side of `perfdb demo`: a project, its nights, and what comes of them."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from django.conf import settings

from perfdb.alerts.models import Alert, TrailEntry
from perfdb.jobs.models import Job, Schedule
from perfdb.jobs.schedules import run_now, save_schedule
from perfdb.measure.display import format_value
from perfdb.measure.errors import PerfdbError
from perfdb.notify.emails import compose
from perfdb.notify.models import Delivery, Subscription
from perfdb.projects.models import Project, Scope
from perfdb.projects.tokens import create_token
from perfdb.results.models import Result, Rule

NOBODY = "demo@example.com"


class Demo:
    def __init__(self) -> None:
        slugs = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
        slug = next(each for each in slugs if not Project.objects.filter(slug=each).exists())
        self.project = Project.objects.create(slug=slug, public=True)
        self.address = settings.PERFDB_ADMIN_EMAIL.strip() or NOBODY
        self.token = create_token(self.project, Scope.WORKER, "demo")[1]
        Subscription.objects.create(project=self.project, email=self.address, notices=False)
        # A laptop's own speed moves as it is used, which is not what the demo is about.
        Rule.objects.create(project=self.project, pattern="*", relative_floor=1)
        self._last_entry = 0

    def watch(self, repository: Path, suite: str) -> None:
        subject = {"kind": "git", "location": str(repository), "ref": "main"}
        schedule = Schedule(project=self.project, name="nightly", suites=[suite], subject=subject)
        # The demo brings on each night itself, and its worker does not outlive it.
        schedule.size, schedule.enabled = Schedule.Size.SMOKE, False
        self._schedule = save_schedule(schedule)

    def run_night(self, wait: Callable[[], None]) -> str:
        """The time that it measured."""
        job = run_now(self._schedule).jobs.get()
        while not job.runs.filter(analyzed=True).exists():
            wait()
            job.refresh_from_db()
            if job.state not in (*Job.LIVE, Job.State.DONE):
                raise PerfdbError(f"the nightly run is {job.state}: {job.error}")
        times = Result.objects.filter(
            run=job.runs.get(), series__track__project=self.project, series__metric="wall_time"
        )
        if (result := times.first()) is None:
            raise PerfdbError(f"the benchmark failed: {job.runs.get().failures.all()[0].reason}")
        return format_value(result.value, "s")

    def alert(self) -> Alert | None:
        return self.project.alerts.filter(withdrawn=False).order_by("-rank").first()

    def new_trail_lines(self) -> Iterator[str]:
        for entry in TrailEntry.objects.filter(
            alert__project=self.project, pk__gt=self._last_entry
        ):
            self._last_entry = entry.pk
            yield f"Alert {entry.alert_id}, {entry.kind}: {entry.text}"

    def email(self) -> str | None:
        """As it was sent, once it has been."""
        message = Delivery.objects.filter(project=self.project).order_by("id").first()
        if message and message.error:
            raise PerfdbError(f"the email could not be sent: {message.error}")
        if self.project.alerts.filter(state=Alert.State.FALSE_ALARM).exists():
            raise PerfdbError("the experiment did not reproduce the slowdown, so nobody is emailed")
        if message is None or message.sent_at is None:
            return None
        email = compose([message])
        return f"To: {message.address}\nSubject: {email.subject}\n\n{email.body}"
