"""Alerts that prove themselves: an experiment is queued for each, and its email waits.

Uploads choose nothing that is run. A subject comes from an admin's schedule or named repository,
and the worker checks the commits against its own fetch.
"""
