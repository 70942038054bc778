"""Sends to chat rooms and webhooks here, as the analysis worker would."""

import threading

from django.utils import timezone

from perfdb.notify.models import Delivery
from perfdb.notify.outbox import deliver


def wait_for_senders():
    for thread in threading.enumerate():
        if thread.name.startswith("receiver-"):
            thread.join(30)


def deliver_all():
    deliver()
    wait_for_senders()


def retry_all():
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    deliver_all()
