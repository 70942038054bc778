from datetime import datetime

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.jobs.models import Job
from perfdb.measure.codec import convert
from perfdb.measure.display import format_change
from perfdb.measure.experiments import ExperimentSpec, Finding
from perfdb.projects.models import Project
from perfdb.results.models import Acceptance, Run, Series
from perfdb.results.models.gate import environment_pattern


class Proof(models.TextChoices):
    CONFIRMED = "confirmed"
    ENVIRONMENT = "environment"
    NOT_REPRODUCED = "not_reproduced", "Not reproduced"
    UNPROVEN = "unproven"


class Alert(models.Model):
    """Changes that share suspect revisions. Only `state.transition` changes its state."""

    class Kind(models.TextChoices):
        REGRESSION = "regression"
        FAILURE = "failure"

    class State(models.TextChoices):
        OPEN = "open"
        ACKNOWLEDGED = "acknowledged"
        FIXED = "fixed"
        ACCEPTED = "accepted"
        FALSE_ALARM = "false_alarm"

    UNRESOLVED = (State.OPEN, State.ACKNOWLEDGED)

    project = models.ForeignKey(Project, models.CASCADE, related_name="alerts", db_index=False)
    kind = models.CharField(max_length=16, choices=Kind)
    last_good = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    first_bad = models.ForeignKey(Run, models.CASCADE, related_name="+")
    worst = models.ForeignKey("Change", models.SET_NULL, null=True, related_name="+")
    size = models.FloatField(default=0, help_text="The worst change, as a fraction.")
    breadth = models.IntegerField(default=0, help_text="How many series it holds.")
    recovered = models.IntegerField(default=0, help_text="How many of them are back to normal.")
    rank = models.FloatField(default=0)
    withdrawn = models.BooleanField(default=False, help_text="It holds no regression any more.")
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    split_from = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")

    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    decision = models.CharField(
        max_length=16, choices=State, default=State.OPEN, help_text="The last state a person chose."
    )
    outcome = models.CharField(
        max_length=16, choices=State, default=State.OPEN, help_text="The state that the data gives."
    )
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    link = models.URLField(max_length=500, blank=True)

    proof = models.CharField(
        max_length=16, choices=Proof, null=True, help_text="An experiment's verdict."
    )
    proof_reason = models.TextField(blank=True, help_text="Or why there is no verdict.")
    created_at = models.DateTimeField(default=timezone.now)
    announce_at = models.DateTimeField(null=True, help_text="Null if nobody is to be notified.")
    announced = models.BooleanField(default=False, help_text="It was passed on to a subscriber.")

    class Meta:
        # The inbox.
        indexes = [models.Index(fields=["project", "state", "-rank"], name="alert_inbox")]

    @property
    def is_unresolved(self) -> bool:
        return not self.withdrawn and self.state in self.UNRESOLVED

    @property
    def commit_time(self) -> datetime | None:
        return self.first_bad.commit_time

    @property
    def same_revision(self) -> bool:
        """The step lies between two runs of one revision, so the environment caused it."""
        good, bad = self.last_good, self.first_bad
        return good is not None and bad.commit != "" and good.commit == bad.commit


class Change(models.Model):
    """A detected shift in one series, for better or worse. A failure's end is one too."""

    class Kind(models.TextChoices):
        STEP = "step"
        DRIFT = "drift"
        LIMIT = "limit"
        FAILURE = "failure"

    SHIFTS = (Kind.STEP, Kind.DRIFT)

    # As detected.
    series = models.ForeignKey(Series, models.CASCADE, related_name="changes")
    kind = models.CharField(max_length=8, choices=Kind)
    rising = models.BooleanField(help_text="For a limit or a failure: it began, rather than ended.")
    run = models.ForeignKey(
        Run, models.CASCADE, related_name="+", help_text="The likeliest first run after it."
    )
    own_last_good = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    first_bad = models.ForeignKey(Run, models.CASCADE, related_name="+")
    own_before = models.FloatField(null=True)
    after = models.FloatField(null=True)
    own_low = models.FloatField(null=True)
    own_high = models.FloatField(null=True)
    reason = models.TextField()
    withdrawn = models.BooleanField(default=False, help_text="The data no longer shows it.")
    transient = models.BooleanField(default=False, help_text="A spike that people knew of.")

    # As classified. Steps that pass a floor only together start at the first one's `own_` values.
    last_good = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    before = models.FloatField(null=True)
    worse = models.BooleanField(null=True, help_text="Null where the series has no direction.")
    ignored = models.TextField(blank=True, help_text="Why it raises no alert, if a rule says so.")
    is_regression = models.BooleanField(default=False, help_text="It belongs in an alert.")
    recovered = models.BooleanField(default=False)
    best_level_since = models.FloatField(null=True, help_text="Null unless it has improved.")
    acceptance = models.ForeignKey(Acceptance, models.SET_NULL, null=True, related_name="+")
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True, related_name="changes")

    class Meta:
        indexes = [
            # Open failures, which every analysis asks for.
            models.Index(
                fields=["series"],
                name="change_failing",
                condition=models.Q(kind="failure", is_regression=True, recovered=False),
            )
        ]

    @property
    def interval(self) -> tuple[float, float] | None:
        """Of `after - before`."""
        if None in (self.own_low, self.own_high, self.before, self.own_before):
            return None
        earlier_steps = (self.own_before or 0) - (self.before or 0)
        return (self.own_low or 0) + earlier_steps, (self.own_high or 0) + earlier_steps

    @property
    def size_text(self) -> str:
        if self.kind == self.Kind.FAILURE:
            return "fails" if self.rising else "runs again"
        if self.kind == self.Kind.LIMIT or self.before is None or self.after is None:
            return "out of limits" if self.rising else "within limits"
        return format_change(self.before, self.after, self.series.unit)

    @property
    def present(self) -> float | None:
        """The series' level now, after whatever came later. Only a step or a drift has one."""
        if self.kind not in self.SHIFTS or not hasattr(self.series, "summary"):
            return None
        return self.series.summary.level

    @property
    def present_size_text(self) -> str | None:
        if self.before is None or self.present is None:
            return None
        return format_change(self.before, self.present, self.series.unit)


class TrailEntry(models.Model):
    """One line of an alert's audit trail."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        RANGE = "range"
        WITHDRAWN = "withdrawn"
        RESTORED = "restored"
        STATE = "state"
        ASSIGNEE = "assignee"
        LINK = "link"
        COMMENT = "comment"
        PROOF = "proof"

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="trail")
    kind = models.CharField(max_length=16, choices=Kind)
    actor = models.CharField(max_length=255, blank=True, help_text="Empty for perfdb itself.")
    text = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]


class Owner(models.Model):
    """This person is assigned, and told of, the alerts of the series that match."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="owners")
    pattern = models.CharField(max_length=500, help_text="Series names, as in rules.")
    environment = environment_pattern()
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)


class DetectorUpgrade(models.Model):
    """Marks the runs that a project had when the detector changed. Nobody is notified of them."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    last_run_id = models.BigIntegerField(help_text="Retention may since have deleted that run.")


class Experiment(models.Model):
    """A question about an alert, or about a run's comparison, and the job that answers it."""

    class Goal(models.TextChoices):
        CONFIRM = "confirm"
        BISECT = "bisect"
        EXPLAIN = "explain"

    project = models.ForeignKey(Project, models.CASCADE, related_name="experiments")
    alert = models.ForeignKey(Alert, models.CASCADE, null=True, related_name="experiments")
    job = models.OneToOneField(Job, models.CASCADE, related_name="experiment")
    goal = models.CharField(max_length=8, choices=Goal)
    series = models.ForeignKey(Series, models.CASCADE, related_name="+", help_text="The worst one.")
    old_run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    new_run = models.ForeignKey(Run, models.CASCADE, related_name="experiments")
    actor = models.CharField(max_length=255, blank=True, help_text="Empty for perfdb itself.")
    settled = models.BooleanField(default=False, help_text="Its job has ended, and was judged.")
    verdict = models.CharField(max_length=16, choices=Proof, null=True)
    reason = models.TextField(blank=True)

    class Meta:
        # The sweep for experiments whose job has ended.
        indexes = [
            models.Index(fields=["project"], name="experiment_open", condition=Q(settled=False))
        ]

    @property
    def spec(self) -> ExperimentSpec:
        return convert(self.job.order, ExperimentSpec)

    @property
    def finding(self) -> Finding:
        return convert(self.job.output.finding or {}, Finding)
