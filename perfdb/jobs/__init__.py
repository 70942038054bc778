"""Schedules, workers, and the jobs between them.

The database is the truth. A worker owns a job only while it holds the lease, and a job's runs are
stored once, whichever attempt posts them first.
"""
