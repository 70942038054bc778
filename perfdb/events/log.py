"""Appends events."""

from perfdb.events.models import Event
from perfdb.projects.celery_wakeups import wake
from perfdb.queues.celery_app import DELIVER


def append_event(project_id: int, type: str, **data: object) -> Event:
    """Call it inside the transaction that makes the change, so that both are stored or neither.

    Pass an id under its model's name in lower case: `alert=7`, `run=12`.
    """
    event = Event.objects.create(project_id=project_id, type=type, data=data)
    wake(DELIVER)
    return event
