"""What a project posts to its forge: statuses, comments and issues.

An event only queues a task that names a commit or an alert. The task posts the state that it finds
when it runs, so a retry or a late event cannot put an old verdict over a new one.
"""
