"""Names that change from run to run, and the rules that take those parts out of a key."""

from django.db import models
from django.utils import timezone

from perfdb.projects.models import Project
from perfdb.results.models.runs import Run


class KeyRule(models.Model):
    """Takes a param, or a part of a param or of the name, out of the keys of a suite's series."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="key_rules")
    suite = models.CharField(max_length=200)
    param = models.CharField(max_length=200, blank=True, help_text="Left empty, the name.")
    part = models.CharField(
        max_length=200,
        blank=True,
        help_text="Such as /tmp/*, where * is the word that changes. Left empty, the whole param.",
    )
    actor = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def subject(self) -> str:
        return describe_part(self.param, self.part)


class Churn(models.Model):
    """Something in a suite's keys was new in each of its last runs, so it builds no history."""

    class Kind(models.TextChoices):
        KEY = "key"
        ENVIRONMENT = "environment"

    project = models.ForeignKey(Project, models.CASCADE, related_name="churn", db_index=False)
    suite = models.CharField(max_length=200)
    kind = models.CharField(max_length=12, choices=Kind)
    param = models.TextField(blank=True, help_text="As in a key rule.")
    part = models.TextField(blank=True, help_text="As in a key rule, or a pattern of environments.")
    example = models.TextField()
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", help_text="The last to show it.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "suite", "kind", "param"], name="churn_once")
        ]

    def __str__(self) -> str:
        return (
            f"{self.subject} is new in every run of the suite {self.suite!r}, such as "
            f"{self.example!r}, so its series get one point each and can never alert"
        )

    @property
    def subject(self) -> str:
        if self.kind == self.Kind.ENVIRONMENT:
            return "the environment"
        return describe_part(self.param, self.part)


def describe_part(param: str, part: str) -> str:
    whole = f"the param {param!r}" if param else "the name"
    return f"the part {part!r} of {whole}" if part else whole
