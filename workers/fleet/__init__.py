"""The benchmark worker. It does everything over REST, and a Celery message may wake it."""
