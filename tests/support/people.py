"""Members who are signed in, and what they were mailed."""

from django.contrib.auth.models import User
from django.test import Client

from perfdb.notify.outbox import deliver
from perfdb.projects.models import Member


def join(project, name, role="maintainer"):
    user = User.objects.create_user(name, f"{name}@example.com", "correct horse")
    client = Client()
    client.member = Member.objects.create(project=project, user=user, role=role)
    client.force_login(user)
    return client


def take_mail(outbox):
    """By recipient's name, what is sent now. An address with two messages is an error."""
    outbox.clear()
    deliver()
    found = {message.to[0].partition("@")[0]: message for message in outbox}
    assert len(found) == len(outbox)
    return found
