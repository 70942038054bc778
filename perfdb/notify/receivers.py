"""Chat rooms and webhooks: saving them, and the queue of each."""

from datetime import timedelta

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.notify import chat, webhooks
from perfdb.notify.channels import NotTaken, Undeliverable
from perfdb.notify.models import TEST_EVENT, Delivery, Receiver, ReceiverSecrets
from perfdb.notify.receiver_events import delivery_of_test
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.projects.outbound import AddressRefused, guarded
from perfdb.queues.celery_app import DELIVER

MAX_RECEIVERS = 50
MAX_URL_CHARS = 2000
# Of one attempt.
MAX_SECONDS = 30.0
GIVE_UP_AFTER = timedelta(days=3)


def save_receiver(receiver: Receiver, url: str = "") -> str | None:
    """With no `url`, the stored one stays. Gives a webhook's signing secret, if that is new."""
    is_webhook, secret = receiver.kind == Receiver.Kind.WEBHOOK, None
    if not (url or receiver.pk):
        raise InvalidInput("this field is required", "url")
    if not url.isprintable() or " " in url:
        raise InvalidInput("give one URL, with no spaces", "url")
    destination = url and (webhooks.check_url(url) if is_webhook else chat.check_url(url))
    # Not a webhook's host, as names are exported and some hosts are secret.
    service = "Webhook" if is_webhook else destination or receiver.destination or "Chat"
    receiver.name = receiver.name or service
    receiver.events = list(dict.fromkeys(receiver.events))
    with locked(receiver.project_id) as project:
        if not receiver.pk and project.receivers.count() >= MAX_RECEIVERS:
            raise InvalidInput(f"a project can have {MAX_RECEIVERS} channels")
        receiver.save()
        if url:
            stored = ReceiverSecrets.objects.filter(receiver=receiver).first() or ReceiverSecrets()
            stored.receiver, stored.url, stored.destination = receiver, url, destination
            if is_webhook and not stored.signing_secret:
                secret = stored.signing_secret = webhooks.new_signing_secret()
            stored.save()
            receiver.deliveries.exclude(due_at=None).exclude(error="").update(due_at=timezone.now())
        wake(DELIVER)
    return secret


def delete_receiver(receiver: Receiver) -> None:
    # Under the lock, so that no event is being dispatched to it.
    with locked(receiver.project_id):
        receiver.delete()


def replace_secret(receiver: Receiver) -> str:
    if receiver.kind != Receiver.Kind.WEBHOOK:
        raise InvalidInput("only a webhook has a signing secret")
    _require_url(receiver)
    receiver.secrets.signing_secret = webhooks.new_signing_secret()
    receiver.secrets.save(update_fields=["signing_secret"])
    return receiver.secrets.signing_secret


def queue_test(receiver: Receiver) -> Delivery:
    _require_url(receiver)
    with locked(receiver.project_id):
        waiting = receiver.deliveries.filter(event_type=TEST_EVENT).exclude(due_at=None)
        if (delivery := waiting.first()) is None:
            delivery = delivery_of_test(receiver)
            delivery.save()
        wake(DELIVER)
    return delivery


def retry(delivery: Delivery) -> None:
    """It is due at once, in its own place in the queue."""
    _change_unsent(delivery, due_at=timezone.now())


def skip(delivery: Delivery) -> None:
    """Gives it up, so that those behind it go on."""
    _change_unsent(delivery, due_at=None)


def waiting_deliveries() -> QuerySet[Delivery]:
    """Those that will be tried. A paused channel keeps its own, and still takes tests."""
    active = Q(receiver__paused=False) | Q(event_type=TEST_EVENT)
    return Delivery.objects.filter(active, due_at__isnull=False, receiver__secrets__isnull=False)


def failing_receivers(project: Project) -> QuerySet[Receiver]:
    failing = waiting_deliveries().filter(project=project).exclude(error="")
    return project.receivers.filter(pk__in=failing.values("receiver"))


def with_due_deliveries() -> list[int]:
    due = waiting_deliveries().filter(due_at__lte=timezone.now())
    return list(due.values_list("receiver", flat=True).distinct())


def next_due(receiver_id: int) -> QuerySet[Delivery]:
    """The oldest holds up the rest while it fails or is being sent. Only a test goes past it."""
    queue = waiting_deliveries().filter(receiver=receiver_id)
    oldest = queue.exclude(event_type=TEST_EVENT).order_by("id").values("id")[:1]
    turn = Q(pk__in=oldest) | Q(event_type=TEST_EVENT)
    return queue.filter(turn, due_at__lte=timezone.now()).order_by("-id")


def send(batch: list[Delivery]) -> None:
    (delivery,) = batch
    to = ReceiverSecrets.objects.get(receiver=delivery.receiver_id or 0)
    # Many receivers may hang at once, and the database has few connections.
    connection.close()
    try:
        _post(to, delivery)
    except NotTaken as error:
        is_test = delivery.event_type == TEST_EVENT
        if isinstance(error, webhooks.Gone):
            Receiver.objects.filter(pk=to.pk).update(paused=True)
        is_old = timezone.now() - delivery.created_at > GIVE_UP_AFTER
        if is_test or is_old or isinstance(error, webhooks.TooLarge):
            raise Undeliverable from error
        raise


def _post(to: ReceiverSecrets, delivery: Delivery) -> None:
    post = chat.post if delivery.channel == Receiver.Kind.CHAT else webhooks.post
    try:
        with guarded(MAX_SECONDS):
            post(to, delivery)
    except NotTaken:
        raise
    except (AddressRefused, InvalidInput, TimeoutError) as error:
        raise NotTaken(str(error)) from None
    except Exception as error:
        # Its message might quote the URL.
        raise NotTaken(f"it could not be sent: {type(error).__name__}") from None


def _require_url(receiver: Receiver) -> None:
    if receiver.destination is None:
        raise InvalidInput("enter this channel's URL first")


def _change_unsent(delivery: Delivery, **fields: object) -> None:
    if not Delivery.objects.filter(pk=delivery.pk, sent_at=None).update(**fields):
        raise Conflict("it was sent already")
    delivery.refresh_from_db()
    wake(DELIVER)
