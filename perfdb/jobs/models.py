from datetime import timedelta
from typing import cast

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.measure.codec import convert
from perfdb.measure.job_specs import Size as SuiteSize
from perfdb.measure.job_specs import Subject, SuiteSpec
from perfdb.projects.models import Project
from perfdb.results.models import Run

# A transient worker that has been away for longer than this is no longer waited for.
MAX_ABSENCE = timedelta(days=8)
MAX_BACKFILL_COUNT = 1000


class Device(models.TextChoices):
    CPU = "cpu"
    CUDA = "cuda"


class Worker(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="workers")
    name = models.CharField(max_length=255, help_text="Its host name, unless it was given another.")
    environment = models.CharField(max_length=200)
    tags = models.JSONField(default=list)
    devices = models.JSONField(default=list, help_text="Each with an id, a kind and a model.")
    hostname = models.CharField(max_length=255, blank=True)
    hardware = models.TextField(blank=True)
    registered_at = models.DateTimeField(default=timezone.now)
    last_seen_at = models.DateTimeField(default=timezone.now)
    listens = models.BooleanField(default=True, help_text="Celery messages reach it.")
    transient = models.BooleanField(default=False, help_text="It comes and goes by design.")
    problems = models.JSONField(default=list, help_text="Why it does not offer some cards.")
    has_left = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="worker_once")]

    @property
    def online(self) -> bool:
        silence = (timezone.now() - self.last_seen_at).total_seconds()
        return not self.has_left and silence < settings.PERFDB_LEASE_SECONDS

    @property
    def expected(self) -> bool:
        """Whether jobs are worth queueing for it."""
        return self.online or (self.transient and timezone.now() - self.last_seen_at < MAX_ABSENCE)

    @property
    def kinds(self) -> set[str]:
        return {device["kind"] for device in self.devices}


class Credential(models.Model):
    """For fetching from a private address. It is never exported."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="credentials")
    url = models.TextField(
        max_length=500,
        help_text="A repository or index, or the start that several share: https://github.com/team "
        "for a token, git@github.com:team/repo.git for a deploy key.",
    )
    username = models.TextField(blank=True, max_length=500, help_text="Most tokens need none.")
    secret = models.TextField(max_length=20_000)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "url"], name="credential_once")]


class LiveSchedules(models.Manager["Schedule"]):
    def get_queryset(self) -> "models.QuerySet[Schedule]":
        return super().get_queryset().filter(deleted=False)


class Schedule(models.Model):
    class Size(models.TextChoices):
        SMOKE = "smoke"
        NIGHTLY = "nightly"

    class Devices(models.TextChoices):
        CPU = "cpu", "CPU"
        CUDA = "cuda", "GPU"
        ALL = "all", "CPU, and GPU once a matching worker has one"

    project = models.ForeignKey(Project, models.CASCADE, related_name="schedules")
    name = models.CharField(max_length=200)
    cron = models.CharField(max_length=200, default="0 2 * * *")
    time_zone = models.CharField(max_length=64, default="UTC")
    suites = models.JSONField()
    size = models.CharField(max_length=8, choices=Size, default=Size.NIGHTLY)
    device = models.CharField(max_length=4, choices=Devices, default=Devices.CPU)
    subject = models.JSONField(default=dict, blank=True)
    tags = models.JSONField(default=list, blank=True, help_text="A worker must have all of them.")
    environments = models.JSONField(
        default=list, blank=True, help_text="One job for each. With none, where it first ran."
    )
    profile = models.BooleanField(default=False)
    timeout_minutes = models.IntegerField(
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(10_080)],
        help_text="For each suite.",
    )
    grace_minutes = models.IntegerField(
        default=360,
        validators=[MinValueValidator(1), MaxValueValidator(10_080)],
        help_text="A job that no worker has started by then is missed.",
    )
    enabled = models.BooleanField(default=True)
    next_due_at = models.DateTimeField(null=True)
    deleted = models.BooleanField(default=False, help_text="Its jobs and notices still name it.")

    objects = LiveSchedules()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "name"], condition=Q(deleted=False), name="schedule_once"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def spec(self) -> SuiteSpec:
        """What all of its jobs share."""
        subject, size = convert(self.subject, Subject), cast(SuiteSize, self.size)
        return SuiteSpec(
            "", subject, size, profile=self.profile, timeout=self.timeout_minutes * 60.0
        )


class SuiteRepository(models.Model):
    """Where the code of an uploaded suite is, so that workers can run experiments on it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="repositories")
    suite = models.CharField(max_length=200, help_text="As the uploads name it.")
    location = models.CharField(max_length=500, help_text="What a worker gives to git fetch.")
    command = models.TextField(
        blank=True,
        max_length=10_000,
        help_text="It writes results to {output} or stdout. Left empty, perfdb.toml has the suite.",
    )
    build = models.TextField(blank=True, max_length=10_000, help_text="Run before the command.")
    environment = models.CharField(
        max_length=200,
        blank=True,
        help_text="Of the workers. Left empty, the run's own if a worker has it, and else any.",
    )
    tags = models.JSONField(default=list, blank=True, help_text="A worker must have all of them.")
    size = models.CharField(max_length=8, choices=Schedule.Size, default=Schedule.Size.SMOKE)
    device = models.CharField(max_length=4, choices=Device, default=Device.CPU)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "suite"], name="repository_once")]


class Slot(models.Model):
    """One firing of a schedule."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="slots", db_index=False)
    due_at = models.DateTimeField()
    manual = models.BooleanField(default=False)
    settled = models.BooleanField(default=False, help_text="All its jobs have ended.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "due_at"], name="slot_once")]
        indexes = [models.Index(fields=["due_at"], name="slot_open", condition=Q(settled=False))]


class Notice(models.Model):
    """A schedule is not producing its runs. There is one, however many nights it lasts."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="notices")
    reason = models.TextField()
    missed_slots = models.IntegerField(default=1)
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["schedule"], condition=Q(closed_at=None), name="notice_open_once"
            )
        ]


class Backfill(models.Model):
    """Measures a schedule's suites at past commits or versions."""

    class State(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="backfills")
    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="backfills")
    range = models.TextField(
        blank=True,
        max_length=2000,
        help_text="A git range such as v1.0..main, or versions such as 2.12.0, 2.13.0. "
        "Left empty, the last year of the schedule's branch.",
    )
    count = models.IntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_BACKFILL_COUNT)],
        help_text="How many to measure, evenly spread; more follow round each step. "
        "Left empty, all.",
    )
    subject = models.JSONField(help_text="The schedule's, when it began.")
    revisions = models.JSONField(default=list, help_text="Oldest first. Empty until listed.")
    branch = models.CharField(max_length=200, blank=True, help_text="Empty means the default.")
    head = models.CharField(max_length=200, blank=True, help_text="The schedule's newest commit.")
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING)
    error = models.TextField(blank=True)
    waiting = models.IntegerField(default=0, help_text="Planned jobs that are not queued yet.")
    skipped = models.IntegerField(default=0, help_text="Planned jobs that had a run already.")
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)


class Job(models.Model):
    class Kind(models.TextChoices):
        SUITE = "suite"
        EXPERIMENT = "experiment"
        LISTING = "listing", "List commits"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"
        MISSED = "missed"

    LIVE = (State.QUEUED, State.RUNNING)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    slot = models.ForeignKey(Slot, models.SET_NULL, null=True, related_name="jobs")
    backfill = models.ForeignKey(Backfill, models.SET_NULL, null=True, related_name="jobs")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.SUITE)
    order = models.JSONField(help_text="What the worker is to do.")
    device = models.CharField(max_length=4, choices=Device)
    tags = models.JSONField(default=list)
    environment = models.CharField(max_length=200, blank=True, help_text="Empty means any.")
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    attempts = models.IntegerField(default=0)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="jobs")
    in_ci = models.BooleanField(default=False, help_text="A CI job runs it, and never a worker.")
    preferred_worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="+")
    device_id = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(help_text="It is missed if nobody has claimed it by then.")
    started_at = models.DateTimeField(null=True)
    lease_ends_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    seconds = models.FloatField(default=0, help_text="How long its ended attempts held a device.")
    error = models.TextField(blank=True)
    runs = models.ManyToManyField(Run, related_name="jobs")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["worker", "device_id"],
                condition=Q(state="running"),
                name="device_busy_once",
            )
        ]
        # Dispatch and the sweep read only the jobs that have not ended.
        indexes = [models.Index(fields=["state", "project"], name="job_state")]

    @property
    def suite(self) -> str:
        return str(self.order.get("suite", ""))

    @property
    def turn(self) -> int:
        """Scheduled suites go first, then experiments, then a backfill's suites."""
        if self.kind == self.Kind.EXPERIMENT:
            return 1
        return 2 if self.backfill_id and self.kind == self.Kind.SUITE else 0

    @property
    def seconds_running(self) -> float:
        """Of the present attempt."""
        if self.state != self.State.RUNNING or self.started_at is None:
            return 0.0
        return (timezone.now() - self.started_at).total_seconds()


class JobOutput(models.Model):
    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="output")
    log = models.TextField(blank=True)
    reported_attempt = models.IntegerField(default=0, help_text="The last that `log` has whole.")
    live_log = models.TextField(blank=True)
    live_attempt = models.IntegerField(default=0)
    trace = models.BinaryField(null=True, help_text="A gzipped Chrome trace.")
    steps = models.JSONField(default=list, help_text="A bisection so far, for the next attempt.")
    finding = models.JSONField(null=True, help_text="What an experiment found.")

    @property
    def whole_log(self) -> str:
        heading = f"\n--- attempt {self.live_attempt} ---\n" if self.log and self.live_log else ""
        return self.log + heading + self.live_log
