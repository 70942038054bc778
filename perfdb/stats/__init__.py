"""Detection and comparison over arrays.

Nothing here assumes a noise level or shape: each series is measured against its own past.
"""
