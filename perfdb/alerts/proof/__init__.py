"""Alerts that prove themselves: an experiment is queued for each, and its email waits.

Uploads choose nothing that is run. A subject comes from a job that an admin's schedule made, and
the worker checks the commits against its own fetch.
"""
