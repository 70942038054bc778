"""Delivers events to channels through one outbox: email, chat and webhooks.

A delivery is marked as sent only after the other side took it. So none is lost, and a crash at that
very moment sends a second copy with the same id.
"""
