"""Email: who wants what, an outbox that outlasts an SMTP outage, and the messages' text.

A message is marked as sent only after the server took it. So none is lost, and a crash at that
very moment sends a second copy with the same Message-ID.
"""
