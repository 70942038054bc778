"""Chooses what a backfill measures next, from what its runs so far show."""
