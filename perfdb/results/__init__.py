"""Revisions, runs, series and results: storing, ordering, reading and comparing them."""
