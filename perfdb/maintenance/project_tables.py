"""Which rows make up a project, worked out from the models, so that a new model needs no code."""

from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import Field, Model, QuerySet

from perfdb.projects.models import Project

ModelType = type[Model]


@cache
def project_tables() -> "dict[ModelType, Field[Any, Any] | None]":
    """Each table that belongs to a project, after its owner, with the key that leads to that."""
    found: dict[ModelType, Field[Any, Any] | None] = {Project: None}
    models = sorted(apps.get_models(include_auto_created=True), key=table_name)
    while True:
        nearer = set(found)
        for model in models:
            keys = [key for key in columns(model) if key.related_model in nearer]
            # A row whose project is null, such as a password email, belongs to no project.
            keys = [key for key in keys if not key.null or key.name == "project"]
            if keys:
                found.setdefault(model, keys[0])
        if len(found) == len(nearer):
            return found


def table_name(table: ModelType) -> str:
    return table._meta.label_lower


def columns(table: ModelType) -> "list[Field[Any, Any]]":
    return list(table._meta.concrete_fields)


def rows_of(table: ModelType, project_id: int) -> QuerySet[Any]:
    key = project_tables()[table]
    if key is None:
        return table._base_manager.filter(pk=project_id)
    owner: Any = key.related_model
    return table._base_manager.filter(**{f"{key.name}__in": rows_of(owner, project_id)})
