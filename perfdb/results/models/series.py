"""Series, their results and their summaries."""

from django.db import models
from django.db.models.functions import Left

from perfdb.measure.display import format_case
from perfdb.results.models.runs import Run, Track

# A whole key can be too long for an index.
BY_NAME = Left("sort_key", 200)
NAME_CHARS = 200
NAME_START = Left("name", NAME_CHARS)


class Series(models.Model):
    id = models.AutoField(primary_key=True)
    track = models.ForeignKey(Track, models.CASCADE, related_name="series", db_index=False)
    key = models.BigIntegerField(help_text="Hash of name, params, metric and version.")
    variant = models.TextField(
        blank=True, help_text="Among candidates, the unit and direction: one cannot fix another's."
    )
    case_key = models.BigIntegerField(help_text="Hash of name and params.")
    name = models.TextField()
    params = models.JSONField(default=dict)
    metric = models.TextField()
    version = models.TextField(blank=True)
    label = models.TextField(help_text="Name, params and metric in lower case, for searching.")
    sort_key = models.TextField(help_text="The label, with its numbers made to sort by size.")
    unit = models.TextField(blank=True)
    better = models.CharField(
        max_length=6, null=True, choices=[("lower", "lower"), ("higher", "higher")]
    )
    archived = models.BooleanField(default=False)
    ended = models.BooleanField(
        default=False, help_text="An import archived it, so a new result restores it."
    )
    merged_into = models.ForeignKey("self", models.CASCADE, null=True, related_name="aliases")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["track", "key", "variant"], name="series_once")
        ]
        indexes = [
            # The first pages of the list of benchmarks, without sorting them all.
            models.Index(BY_NAME, "id", name="series_by_name"),
            # The series of the benchmarks on such a page.
            models.Index(NAME_START, name="series_of_benchmark"),
        ]

    def __str__(self) -> str:
        return f"{self.case} {self.metric}"

    @property
    def case(self) -> str:
        return format_case(self.name, self.params)


class SeriesMerge(models.Model):
    """What undoing a person's merge of two series needs."""

    series = models.OneToOneField(Series, models.CASCADE, related_name="merge")
    into = models.ForeignKey(Series, models.CASCADE, related_name="+")
    better = models.CharField(max_length=6, null=True, help_text="The merged series' own.")


class MergedResult(models.Model):
    """This run's result was measured under the merged series' name, before or after the merge."""

    merge = models.ForeignKey(SeriesMerge, models.CASCADE, related_name="results")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")


class SeriesIdCache(models.Model):
    """The series of a track's last upload, in its order. Deleting one loses nothing."""

    track = models.OneToOneField(Track, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=64, help_text="Of all that names and describes them.")
    series_ids = models.BinaryField(help_text="Stretches of 32-bit integers.")


class Result(models.Model):
    """One series' value in one run. Its table is written by hand, in a migration.

    The primary key is the only index, and it holds the value, so it answers a history alone.
    A run's results are found through `RunValues`. Foreign keys are not enforced, as checking them
    would double the cost of an upload: whatever deletes runs or series deletes their results.
    """

    pk = models.CompositePrimaryKey("series_id", "run_id")
    series = models.ForeignKey(
        Series, models.DO_NOTHING, db_constraint=False, related_name="results"
    )
    run = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, related_name="+")
    value = models.FloatField()
    samples = models.BinaryField(null=True, help_text="64-bit floats.")

    class Meta:
        managed = False


class Summary(models.Model):
    """What list pages show of a series, as of its last analysis."""

    series = models.OneToOneField(Series, models.CASCADE, primary_key=True, related_name="summary")
    points = models.IntegerField()
    latest = models.FloatField(null=True)
    latest_at = models.DateTimeField(null=True)
    level = models.FloatField(null=True)
    noise = models.FloatField(null=True, help_text="Between runs, in the series' unit.")
    detectable = models.FloatField(null=True, help_text="The smallest detectable change, likewise.")
    modes = models.BinaryField(help_text="The levels that it flips between, as 64-bit floats.")
    note = models.TextField(blank=True)
    recent = models.BinaryField(help_text="The last few values, as 32-bit floats.")
