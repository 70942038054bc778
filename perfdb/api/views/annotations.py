"""Notes at a commit or a time, which charts draw."""

from typing import Any

from rest_framework import mixins, serializers

from perfdb.api.validation import TimeField, text_filter
from perfdb.api.views.base import Collection
from perfdb.projects.access import Can
from perfdb.results.models import Annotation
from perfdb.results.save_annotation import save_annotation


class OptionalText(serializers.CharField):
    """Null means the same as empty."""

    def __init__(self, help_text: str) -> None:
        options: dict[str, Any] = {"required": False, "allow_blank": True, "allow_null": True}
        super().__init__(max_length=200, help_text=help_text, **options)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        return super().run_validation(data) or ""

    def to_representation(self, value: str) -> Any:
        return value or None


class AnnotationSerializer(serializers.ModelSerializer[Annotation]):
    commit = OptionalText("A commit id, its first six characters or more, or a tag.")
    time = TimeField(required=False, allow_null=True, help_text="In place of `commit`.")
    environment = OptionalText("By default, every environment.")
    suite = OptionalText("By default, every suite.")

    class Meta:
        model = Annotation
        read_only_fields = ["actor", "created_at"]
        fields = ["id", "text", "commit", "time", "environment", "suite", *read_only_fields]

    def create(self, data: dict[str, Any]) -> Annotation:
        return save_annotation(Annotation(actor=self.context["access"].actor, **data))

    def update(self, note: Annotation, data: dict[str, Any]) -> Annotation:
        if data.get("commit") or data.get("time"):
            note.commit, note.time = "", None
        for name, value in data.items():
            setattr(note, name, value)
        return save_annotation(note)


class AnnotationFilter(serializers.Serializer[Any]):
    commit = text_filter("commit__startswith", "An id, or its start.")
    environment = text_filter()
    suite = text_filter()


class Annotations(Collection, mixins.RetrieveModelMixin, mixins.UpdateModelMixin):
    """A note at a `commit` or a `time`. It is drawn on every chart that it concerns."""

    queryset = Annotation.objects.all()
    serializer_class = AnnotationSerializer
    queries = {"list": AnnotationFilter}
    needs = dict.fromkeys(("list", "retrieve"), Can.VIEW)
    needs |= dict.fromkeys(("create", "partial_update", "destroy"), Can.MAINTAIN)
