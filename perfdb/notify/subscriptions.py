"""Making and ending subscriptions, and the links that stop a project's mail."""

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from django.db.models import Q, QuerySet

from perfdb.notify.models import Delivery, Subscription, UnsubscribeLink
from perfdb.projects.models import Member, Project

Person = AbstractBaseUser | AnonymousUser

WISHES = ("pattern", "environment", "min_size", "digest", "weekly", "notices")


@transaction.atomic
def subscribe(subscription: Subscription, by: Person) -> Subscription:
    """One to a member's address is that member's, and so ends with the membership."""
    project_id, email = subscription.project_id, subscription.email
    wishes = {name: getattr(subscription, name) for name in WISHES}
    if same := of_address(project_id, email).filter(**wishes).first():
        return same
    holders = Member.objects.filter(project=project_id, user__email__iexact=email)
    subscription.member = holders.filter(user=by.pk).first() or holders.first()
    subscription.save()
    return subscription


def subscribe_creator(project: Project, creator: Person) -> None:
    """So that a new project's alerts reach somebody."""
    if email := getattr(creator, "email", ""):
        subscribe(Subscription(project=project, email=email), creator)


def of_address(project_id: int, email: str) -> QuerySet[Subscription]:
    return Subscription.objects.filter(project=project_id, email__iexact=email)


@transaction.atomic
def end_subscription(subscription: Subscription) -> None:
    """The link in its old messages still stops the address's other mail."""
    project_id, email = subscription.project_id, subscription.email.lower()
    link = {"project_id": project_id, "email": email}
    UnsubscribeLink.objects.get_or_create(secret=subscription.secret, defaults=link)
    other = of_address(project_id, email).exclude(pk=subscription.pk).order_by("digest").first()
    Delivery.objects.filter(subscription=subscription).update(subscription=other)
    subscription.delete()


def end_subscriptions_of(member: Member) -> None:
    """Also those that their address had before they joined, unless another member shares it."""
    theirs, email = Q(member=member), member.user.email
    others = Member.objects.filter(project=member.project_id).exclude(pk=member.pk)
    if email and not others.filter(user__email__iexact=email).exists():
        theirs |= Q(email__iexact=email)
    for each in Subscription.objects.filter(theirs, project=member.project_id):
        end_subscription(each)


def find_link(secret: str) -> Subscription | UnsubscribeLink | None:
    kinds = (Subscription, UnsubscribeLink)
    found = (kind.objects.filter(secret=secret).select_related("project").first() for kind in kinds)
    return next(filter(None, found), None)


def link_for(project_id: int, email: str) -> UnsubscribeLink:
    """For mail that no subscription asked for."""
    fields = {"project_id": project_id, "email": email.lower()}
    found = UnsubscribeLink.objects.filter(**fields).order_by("id").first()
    return found or UnsubscribeLink.objects.create(**fields)


@transaction.atomic
def stop_mail(project_id: int, email: str) -> None:
    """Every subscription of the address, and the mail about its own alerts too."""
    for each in of_address(project_id, email):
        end_subscription(each)
    set_own_alerts_stopped(project_id, email, stopped=True)


def set_own_alerts_stopped(project_id: int, email: str, *, stopped: bool) -> None:
    link = link_for(project_id, email)
    UnsubscribeLink.objects.filter(project=project_id, email=link.email).update(stopped=stopped)


def stopped_addresses(project_id: int) -> set[str]:
    stopped = UnsubscribeLink.objects.filter(project=project_id, stopped=True)
    return set(stopped.values_list("email", flat=True))


def gets_no_mail(project_id: int, email: str) -> bool:
    stopped = email.lower() in stopped_addresses(project_id)
    return stopped and not of_address(project_id, email).exists()
