"""Credentials for private repositories and package indexes."""

from typing import Any

from rest_framework import serializers

from perfdb.api.views.base import Collection
from perfdb.jobs.credentials import save_credential
from perfdb.jobs.models import Credential


class CredentialSerializer(serializers.ModelSerializer[Credential]):
    class Meta:
        model = Credential
        fields = ["id", "url", "username", "secret", "updated_at"]
        # The user name is private too, as some hosts take a token in its place.
        extra_kwargs = {name: {"write_only": True} for name in ("username", "secret")}

    def create(self, data: dict[str, Any]) -> Credential:
        return save_credential(**{"username": "", **data})


class Credentials(Collection):
    """Write-only. Posting an address again replaces its credential."""

    queryset = Credential.objects.all()
    serializer_class = CredentialSerializer
