"""Runs, with their tracks, revisions and failures."""

from datetime import datetime
from typing import Literal

from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.measure.display import format_case, short_commit
from perfdb.projects.models import Project

HISTORY_ORDER = ("position", "started_at", "id")
NEWEST_FIRST = tuple(f"-{field}" for field in HISTORY_ORDER)


class Track(models.Model):
    """The runs of one suite in one environment on one tracked branch: the unit of analysis.

    Candidates have a track of their own, with no branch, so that they cannot alter a series.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="tracks", db_index=False)
    branch = models.CharField(max_length=200, blank=True)
    environment = models.CharField(max_length=200)
    suite = models.CharField(max_length=200)
    hardware = models.TextField(blank=True, help_text="CPU and GPU models of the last upload.")
    series_count = models.IntegerField(default=0)
    stale = models.BooleanField(default=False, help_text="The whole history needs analysing.")
    stale_since = models.DateTimeField(default=timezone.now, help_text="Only while it is stale.")
    version = models.BigIntegerField(
        default=0, help_text="Raised by whatever makes an analysis in progress obsolete."
    )
    series_version = models.BigIntegerField(
        default=0, help_text="Raised by whatever merges, deletes or redirects one of its series."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "suite", "environment", "branch"], name="track_once"
            )
        ]

    @property
    def has_history(self) -> bool:
        return bool(self.branch)


class Revision(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="revisions", db_index=False)
    commit = models.CharField(max_length=200)
    parents = models.JSONField(default=list)
    time = models.DateTimeField(null=True)
    author = models.TextField(blank=True)
    author_email = models.TextField(blank=True)
    message = models.TextField(blank=True)
    first_measured_at = models.DateTimeField()
    position = models.BigIntegerField(help_text="Corrected commit date, in microseconds.")
    anchored = models.BooleanField(help_text="It has a time, a parent or a child.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "commit"], name="revision_once")]

    def __str__(self) -> str:
        return short_commit(self.commit)

    @property
    def order(self) -> tuple[int, datetime]:
        return self.position, self.first_measured_at


class Tag(models.Model):
    """A name for a revision, such as a release. Its commit need not have been measured."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tags", db_index=False)
    name = models.CharField(max_length=200)
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="tags")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="tag_once")]

    def __str__(self) -> str:
        return self.name


class Ancestry(models.Model):
    """One row for each of a revision's parents, which need not have arrived yet."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    parent = models.CharField(max_length=200)
    child = models.CharField(max_length=200)

    class Meta:
        indexes = [
            # Descendants of a revision that arrived late, and ancestors of a candidate.
            models.Index(fields=["project", "parent"], name="ancestry_children"),
            models.Index(fields=["project", "child"], name="ancestry_parents"),
        ]


class Exclusion(models.Model):
    """Runs that were taken out of their histories in one step. Deleting it puts them back."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="exclusions")
    hostname = models.CharField(max_length=255, blank=True)
    since = models.DateTimeField(null=True, blank=True)
    until = models.DateTimeField(null=True, blank=True)
    run_ids = models.JSONField(default=list, blank=True)
    reason = models.CharField(max_length=500, blank=True)
    actor = models.CharField(max_length=255)
    rewritten = models.BooleanField(
        default=False, help_text="Made by perfdb, as the branch no longer holds the runs' commits."
    )
    created_at = models.DateTimeField(default=timezone.now)


class EnvironmentMerge(models.Model):
    """One environment's runs, past and future, are filed under another name."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="environment_merges")
    environment = models.CharField(max_length=200)
    is_pattern = models.BooleanField(default=False, help_text="`environment` has wildcards.")
    into = models.CharField(max_length=200)
    actor = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)
    undone_at = models.DateTimeField(null=True)


class Run(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="runs", db_index=False)
    track = models.ForeignKey(Track, models.CASCADE, related_name="runs", db_index=False)
    revision = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="runs")
    commit = models.CharField(max_length=200, blank=True, help_text="Saves history reads a join.")
    branch = models.CharField(max_length=200, blank=True)
    base = models.CharField(max_length=200, blank=True)
    pull_request = models.CharField(max_length=200, blank=True)
    always_candidate = models.BooleanField(
        default=False, help_text="It joins no history even if its branch is tracked, as a check."
    )
    uploaded_environment = models.CharField(
        max_length=200, blank=True, help_text="Set once a merge has filed it under another."
    )
    hostname = models.CharField(max_length=255, blank=True)
    hardware = models.TextField(blank=True, help_text="CPU and GPU models.")
    software = models.BigIntegerField(default=0, help_text="Hash of the lasting system facts.")
    host_factor = models.FloatField(
        null=True,
        help_text="How much slower than usual its timings were as a whole, as a factor; "
        "set by analysis.",
    )
    started_at = models.DateTimeField()
    received_at = models.DateTimeField(default=timezone.now)
    position = models.BigIntegerField(help_text="Its revision's if anchored, else its own time.")
    result_count = models.IntegerField()
    failure_count = models.IntegerField()
    imported = models.BooleanField(default=False)
    analyzed = models.BooleanField(default=False)
    open_until = models.DateTimeField(
        null=True, help_text="More results may join it, so it is not yet analysed or judged."
    )
    alerts_held_until = models.DateTimeField(
        null=True, help_text="The email of an alert that it opens waits for its CI job's claim."
    )
    exclusion = models.ForeignKey(
        Exclusion, models.SET_NULL, null=True, related_name="runs", db_index=False
    )
    upload_key = models.CharField(max_length=64, blank=True)
    upload_digest = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True, help_text="Of an imported run.")

    class Meta:
        indexes = [
            # The tail of a track, for analysis and for the gate.
            models.Index(fields=["track", *HISTORY_ORDER], name="run_history"),
            # A project's runs, newest first.
            models.Index(fields=["project", "id"], name="run_list"),
            # Retries of an upload, and runs that an earlier import brought.
            models.Index(fields=["upload_key"], name="run_retry"),
            models.Index(fields=["fingerprint"], name="run_imported"),
            # Undoing an exclusion. Partial, or SQLite would choose it to find the included runs.
            models.Index(
                fields=["exclusion"], name="run_excluded", condition=Q(exclusion__isnull=False)
            ),
            # The sweep for runs that wait for analysis.
            models.Index(fields=["track"], name="run_pending", condition=Q(analyzed=False)),
            # The sweep for runs that have gone quiet.
            models.Index(
                fields=["open_until"], name="run_open", condition=Q(open_until__isnull=False)
            ),
            # The uploads for which a new alert's email waits.
            models.Index(
                fields=["track"], name="run_holding", condition=Q(alerts_held_until__isnull=False)
            ),
        ]

    @property
    def kind(self) -> Literal["history", "candidate"]:
        return "history" if self.track.has_history else "candidate"

    @property
    def commit_time(self) -> datetime | None:
        return self.revision.time if self.revision else None

    @property
    def order(self) -> tuple[int, datetime, int]:
        return self.position, self.started_at, self.pk


class RunValues(models.Model):
    """A run's values side by side, so that a whole suite's recent history is a few short reads."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="packed")
    series_ids = models.BinaryField(help_text="Ascending stretches of 32-bit integers.")
    numbers = models.BinaryField(help_text="64-bit floats.")


class RunDetail(models.Model):
    """What only a run's own page needs."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="detail")
    system = models.JSONField(default=dict)
    base_ancestors = models.JSONField(default=list)
    log = models.TextField(blank=True)
    notes = models.BinaryField(help_text="Entries' iters, extras, warnings and profiles, packed.")
    has_disturbed = models.BooleanField(default=False, help_text="Saves unpacking the notes.")


class Failure(models.Model):
    """A case that failed or was skipped, or one metric that failed or broke its limit."""

    class Kind(models.TextChoices):
        ERROR = "error"
        SKIPPED = "skipped"
        LIMIT = "limit"

    run = models.ForeignKey(Run, models.CASCADE, related_name="failures")
    kind = models.CharField(max_length=8, choices=Kind)
    case_key = models.BigIntegerField()
    name = models.TextField()
    params = models.JSONField(default=dict)
    metric = models.TextField(blank=True, help_text="Empty when the whole case is meant.")
    reason = models.TextField()

    @property
    def case(self) -> str:
        return format_case(self.name, self.params)
