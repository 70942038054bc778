"""Delivers events to channels through one outbox. Email is the first channel.

A delivery is marked as sent only after the other side took it. So none is lost, and a crash at that
very moment sends a second copy with the same Message-ID.
"""
