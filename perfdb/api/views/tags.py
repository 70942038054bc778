"""Tags, for commits that were tagged after their runs or were never measured."""

from typing import Any

from rest_framework import serializers

from perfdb.api.validation import text_filter
from perfdb.api.views.base import Collection
from perfdb.measure import limits
from perfdb.projects.access import Can
from perfdb.results.models import Tag
from perfdb.results.tags import add_tag


class TagSerializer(serializers.ModelSerializer[Tag]):
    commit = serializers.CharField(
        source="revision.commit",
        max_length=limits.LABEL_CHARS,
        help_text="The id of a commit that perfdb knows, or its start.",
    )
    time = serializers.DateTimeField(
        source="revision.time",
        required=False,
        allow_null=True,
        help_text="The commit date. With it, the commit need not have been measured.",
    )

    class Meta:
        model = Tag
        fields = ["id", "name", "commit", "time"]

    def create(self, data: dict[str, Any]) -> Tag:
        revision = data["revision"]
        return add_tag(data["project"], data["name"], revision["commit"], revision.get("time"))


class TagQuery(serializers.Serializer[Any]):
    name = text_filter()


class Tags(Collection):
    """Names for commits. Posting a name again moves it."""

    queryset = Tag.objects.select_related("revision")
    serializer_class = TagSerializer
    queries = {"list": TagQuery}
    needs = {"list": Can.VIEW_RUNS, "create": Can.UPLOAD, "destroy": Can.MAINTAIN}
