"""What the routes that take a pattern of series share, a preview of one, and owners."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts.models import Owner
from perfdb.alerts.owners import save_owner
from perfdb.api.validation import text_filter
from perfdb.api.views.base import Collection, ProjectViewSet
from perfdb.api.views.series import SeriesSerializer
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.projects.members import find_user
from perfdb.results.patterns import Pattern, find_matches, refuse_near_miss

MAINTAINED = {"list": VIEW_PRIVATE, "create": Can.MAINTAIN, "destroy": Can.MAINTAIN}


class PatternSerializer(serializers.ModelSerializer[Any]):
    allow_unmatched = serializers.BooleanField(
        write_only=True,
        required=False,
        help_text="Saves a pattern such as `cast`, which matches nothing where `cast/*` would.",
    )
    matches = serializers.SerializerMethodField(
        help_text="How many series it matches. Null unless the request set the pattern."
    )
    total: int | None = None

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        allowed = data.pop("allow_unmatched", False)
        if data.keys() & set(Pattern._fields):
            pattern = data.get("pattern", getattr(self.instance, "pattern", "*"))
            environment = data.get("environment", getattr(self.instance, "environment", ""))
            found = find_matches(self.context["access"].project, Pattern(pattern, environment))
            self.total = found.total
            if not allowed:
                refuse_near_miss(found)
        return data

    def get_matches(self, _: object) -> int | None:
        return self.total


class MatchesQuery(serializers.Serializer[Any]):
    pattern = serializers.CharField(max_length=500)
    environment = text_filter()


class MatchesSerializer(serializers.Serializer[Any]):
    total = serializers.IntegerField()
    complete = serializers.BooleanField(help_text="False if there may be more than `total`.")
    environments = serializers.ListField(child=serializers.CharField())
    examples = SeriesSerializer(many=True)
    suggestion = serializers.CharField(help_text="If nothing matches, a like pattern that does.")


class Preview(ProjectViewSet):
    needs = {"matches": VIEW_PRIVATE}
    queries = {"matches": MatchesQuery}

    @extend_schema(operation_id="matches", responses=MatchesSerializer)
    def matches(self, request: Request, slug: str) -> Response:
        """The series that a pattern matches. Nothing is saved."""
        found = find_matches(self.project, Pattern(**self.query))
        return Response(MatchesSerializer(found, context=self.get_serializer_context()).data)


class OwnerSerializer(PatternSerializer):
    user = serializers.CharField(max_length=254, help_text="A member's user name or address.")

    class Meta:
        model = Owner
        fields = ["id", "pattern", "environment", "user", "allow_unmatched", "matches"]

    def create(self, data: dict[str, Any]) -> Owner:
        if (user := find_user(data["user"])) is None:
            raise InvalidInput("the project has no member of this name", "user")
        return save_owner(Owner(**data | {"user": user}))


class Owners(Collection):
    """An owner is assigned the alerts of the series that match, and is emailed about them."""

    queryset = Owner.objects.select_related("user")
    serializer_class = OwnerSerializer
    needs = MAINTAINED
