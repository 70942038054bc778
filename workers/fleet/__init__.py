"""The Celery worker: it is woken by a job's id, and does everything else over REST."""
