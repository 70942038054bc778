"""Finds the accounts of an imported project's people. A name alone never identifies anyone."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.utils.crypto import get_random_string
from msgspec.structs import asdict

from perfdb.maintenance.export_format import Person
from perfdb.projects.members import unused_username


def import_users(people: list[Person]) -> tuple[dict[int, int], list[str]]:
    """This database's user ids by the file's, and a note for each person."""
    ids: dict[int, int] = {}
    notes = []
    for person in people:
        if user := _matching_user(person, set(ids.values())):
            notes.append(f"{person.username} is the existing account {user.username}.")
        else:
            user = _create(person)
            notes.append(f"{person.username} has the new account {user.username}.")
        ids[person.id] = user.pk
    return ids, notes


def _matching_user(person: Person, taken: set[int]) -> User | None:
    users = User.objects.exclude(pk__in=taken)
    if itself := users.filter(username=person.username, date_joined=person.date_joined).first():
        return itself
    by_address = list(users.filter(email__iexact=person.email)) if person.email else []
    if len(by_address) > 1:
        by_address = [user for user in by_address if user.username == person.username]
    return by_address[0] if by_address else None


def _create(person: Person) -> User:
    """Never a superuser, whatever the person was."""
    fields = asdict(person) | {"id": None, "username": unused_username(person.username)}
    # An account whose password is marked unusable is a provider's, and gets no reset link.
    fields["password"] = person.password or make_password(get_random_string(40))
    return User.objects.create(**fields)
