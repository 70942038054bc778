"""Chat rooms and webhooks, and the log of their deliveries."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.api.views.base import Collection, ProjectViewSet
from perfdb.api.views.patterns import PatternSerializer
from perfdb.measure.errors import InvalidInput
from perfdb.notify import receivers
from perfdb.notify.models import Delivery, EventType, Receiver


class ChannelSerializer(PatternSerializer):
    url = serializers.CharField(
        write_only=True,
        max_length=receivers.MAX_URL_CHARS,
        help_text="A webhook's URL, or a chat service's own or Apprise URL. It is never shown.",
    )
    destination = serializers.CharField(
        read_only=True,
        allow_null=True,
        help_text="The chat service, or the webhook's host. Null if it needs a `url`.",
    )
    events = serializers.ListField(
        child=serializers.ChoiceField(EventType.values), min_length=1, required=False
    )
    secret = serializers.SerializerMethodField(
        help_text="A webhook's signing secret, in the answer that makes it. Otherwise null."
    )
    new_secret: str | None = None

    class Meta:
        model = Receiver
        fields = ["id", "kind", "name", "url", "destination", "secret", "events", "paused"]
        fields += ["pattern", "environment", "min_size", "allow_unmatched", "matches", "created_at"]
        read_only_fields = ["created_at"]

    def get_secret(self, _: Receiver) -> str | None:
        return self.new_secret

    def create(self, data: dict[str, Any]) -> Receiver:
        return self.update(Receiver(kind=data["kind"]), data)

    def update(self, receiver: Receiver, data: dict[str, Any]) -> Receiver:
        if data.get("kind", receiver.kind) != receiver.kind:
            raise InvalidInput("it cannot change; add another channel", "kind")
        url = data.pop("url", "")
        for name, value in data.items():
            setattr(receiver, name, value)
        self.new_secret = receivers.save_receiver(receiver, url)
        return receiver


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    channel = serializers.IntegerField(source="receiver_id")
    type = serializers.CharField(source="event_type")
    state = serializers.ChoiceField(["waiting", "retrying", "sent", "given_up"])

    class Meta:
        model = Delivery
        fields = ["id", "channel", "type", "alert", "subject", "message_id", "state", "attempts"]
        fields += ["error", "created_at", "due_at", "sent_at"]


class Channels(Collection, mixins.RetrieveModelMixin, mixins.UpdateModelMixin):
    """Chat rooms and webhooks. Each gets the events that match its filter, in order."""

    queryset = Receiver.objects.select_related("secrets")
    serializer_class = ChannelSerializer

    def perform_destroy(self, receiver: Receiver) -> None:
        receivers.delete_receiver(receiver)

    @extend_schema(request=None, responses={201: DeliverySerializer})
    @action(["POST"], detail=True)
    def test(self, request: Request, slug: str, pk: str) -> Response:
        """Queue a test, ahead of whatever waits. Its delivery shows the result."""
        receiver = self.get_object()
        return Response(DeliverySerializer(receivers.queue_test(receiver)).data, 201)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def secret(self, request: Request, slug: str, pk: str) -> Response:
        """Replace a webhook's signing secret."""
        receiver = self.get_object()
        shown = ChannelSerializer(receiver)
        shown.new_secret = receivers.replace_secret(receiver)
        return Response(shown.data)


class DeliveryFilter(serializers.Serializer[Any]):
    channel = serializers.IntegerField(
        source="receiver", required=False, min_value=1, max_value=2**63 - 1
    )


class Deliveries(ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin):
    """To chat rooms and webhooks, newest first."""

    queryset = Delivery.objects.exclude(receiver=None).defer("payload")
    serializer_class = DeliverySerializer
    queries = {"list": DeliveryFilter}

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def retry(self, request: Request, slug: str, pk: str) -> Response:
        """Try one that was not sent again, now."""
        receivers.retry(self.get_object())
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def skip(self, request: Request, slug: str, pk: str) -> Response:
        """Give one up, so that those behind it are sent."""
        receivers.skip(self.get_object())
        return self.retrieve(request)
