from django.db import models
from django.utils import timezone


class Attempt(models.Model):
    """A recent try at signing in or at a password reset. In a table, all web processes see it."""

    account = models.CharField(max_length=64, help_text="A hash: people mistype passwords here.")
    address = models.CharField(max_length=64, help_text="A hash of the client's address.")
    made_at = models.DateTimeField(default=timezone.now, db_index=True)
