"""Making subscriptions."""

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser

from perfdb.notify.models import Subscription
from perfdb.projects.models import Member, Project

Person = AbstractBaseUser | AnonymousUser


def subscribe(subscription: Subscription, by: Person) -> Subscription:
    """One to a member's address is that member's, and so ends with the membership."""
    holders = Member.objects.filter(
        project=subscription.project_id, user__email__iexact=subscription.email
    )
    subscription.member = holders.filter(user=by.pk).first() or holders.first()
    subscription.save()
    return subscription


def subscribe_creator(project: Project, creator: Person) -> None:
    """So that a new project's alerts reach somebody."""
    if email := getattr(creator, "email", ""):
        subscribe(Subscription(project=project, email=email), creator)
