from django.apps import AppConfig


class MaintenanceConfig(AppConfig):
    name = "perfdb.maintenance"
    # Stored tables and migration records are named after this label.
    label = "operations"
