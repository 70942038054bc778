"""Rules, exclusions and subscriptions."""

from typing import Any

from rest_framework import serializers

from perfdb.api.views.base import Collection
from perfdb.api.views.patterns import MAINTAINED, PatternSerializer
from perfdb.notify.models import Subscription
from perfdb.notify.subscriptions import end_subscription, subscribe
from perfdb.results.exclusions import exclude_runs, undo_exclusion
from perfdb.results.models import Exclusion, Rule
from perfdb.results.rules import delete_rule, save_rule


class RuleSerializer(PatternSerializer):
    class Meta:
        model = Rule
        exclude = ["project"]
        read_only_fields = ["created_at"]

    def create(self, data: dict[str, Any]) -> Rule:
        return save_rule(Rule(**data))


class Rules(Collection):
    """Floors and mutes by name pattern. Any change has the histories analysed again."""

    queryset = Rule.objects.all()
    serializer_class = RuleSerializer
    needs = MAINTAINED

    def perform_destroy(self, rule: Rule) -> None:
        delete_rule(rule)


class ExclusionSerializer(serializers.ModelSerializer[Exclusion]):
    run_ids = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        max_length=10_000,
        required=False,
    )

    class Meta:
        model = Exclusion
        exclude = ["project"]
        read_only_fields = ["actor", "rewritten", "created_at"]

    def create(self, data: dict[str, Any]) -> Exclusion:
        return exclude_runs(Exclusion(actor=self.context["access"].actor, **data))


class Exclusions(Collection):
    """Takes the runs that meet every given condition out of their histories. Delete it to undo."""

    queryset = Exclusion.objects.all()
    serializer_class = ExclusionSerializer
    needs = MAINTAINED

    def perform_destroy(self, exclusion: Exclusion) -> None:
        undo_exclusion(exclusion)


class SubscriptionSerializer(PatternSerializer):
    class Meta:
        model = Subscription
        fields = ["id", "email", "pattern", "environment", "min_size", "digest", "notices"]
        fields += ["weekly", "allow_unmatched", "matches"]


class Subscriptions(Collection):
    """Who is emailed about alerts that open from now on."""

    queryset = Subscription.objects.all()
    serializer_class = SubscriptionSerializer

    def perform_create(self, serializer: serializers.BaseSerializer[Any]) -> None:
        wanted = Subscription(project=self.project, **serializer.validated_data)
        serializer.instance = subscribe(wanted, self.request.user)

    def perform_destroy(self, subscription: Subscription) -> None:
        end_subscription(subscription)
