"""Running the service: export and import, deleting a project, retention, readiness and metrics."""
