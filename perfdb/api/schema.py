"""Teaches drf-spectacular about tokens, errors and msgspec's records."""

from typing import Any

import msgspec
from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentIdentity, ResolvedComponent

from perfdb.api.errors import Error

ERRORS = {
    "400": "The input is wrong, and nothing was stored.",
    "401": "The token is missing or unknown.",
    "403": "The scope or role does not allow this.",
    "404": "It does not exist, or is not visible.",
    "429": "Too many requests. See Retry-After.",
    "503": "The database is unavailable. See Retry-After.",
}
WRITE_ERRORS = {
    "409": "It contradicts what is stored.",
    "411": "The body came in chunks.",
    "413": "It is past a size limit.",
}
GUNICORN_ERRORS = {
    "414": "The address is too long.",
    "431": "A header is too long, or there are too many.",
}


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        query = self.view.queries.get(self.view.action)  # type: ignore[attr-defined]
        return [query] if query else []

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        refusals = ERRORS if self.method == "GET" else ERRORS | WRITE_ERRORS
        content = {"application/json": {"schema": self.resolve_serializer(Error, direction).ref}}  # type: ignore[arg-type]
        errors = {
            code: {"description": text, "content": content} for code, text in refusals.items()
        }
        for code, text in GUNICORN_ERRORS.items():
            errors[code] = {"description": text, "content": {"text/html": {}}}
        return super()._get_response_bodies(direction) | errors


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "perfdb.api.authentication.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class CookieScheme(SessionScheme):
    target_class = "perfdb.api.authentication.CookieAuthentication"


class StructSchema(OpenApiSerializerExtension):
    target_class = "msgspec.Struct"
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return str(self.target.__name__)

    def get_identity(self, auto_schema: Any, direction: Any) -> ComponentIdentity:
        """By name, which is all that msgspec tells of a nested record."""
        return ComponentIdentity(self.target.__name__)

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        _, components = msgspec.json.schema_components(
            [self.target], ref_template="#/components/schemas/{name}"
        )
        own: dict[str, Any] = components.pop(self.target.__name__)
        for name, schema in components.items():
            component = ResolvedComponent(
                name, ResolvedComponent.SCHEMA, schema, ComponentIdentity(name)
            )
            auto_schema.registry.register_on_missing(component)
        return own
